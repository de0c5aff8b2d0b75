# A pass every night, on the cluster of cluster.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ingest
  namespace: vascdask
spec:
  schedule: "0 20 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      podFailurePolicy: # only a transient fault, or a lost pod, is worth another pass at once
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 3]}
      template:
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 10001}
          automountServiceAccountToken: false
          containers:
            - name: ingest
              image: vascdask:0.3.0
              args: [vascdask, ingest, "s3://lab/inbox", -o, "s3://lab/archive", --json]
              envFrom:
                - secretRef: {name: vascdask-store}
              resources:
                requests: {cpu: "1", memory: 8Gi}
                limits: {cpu: "1", memory: 8Gi}
              securityContext: {allowPrivilegeEscalation: false}
              env:
                - {name: DASK_SCHEDULER_ADDRESS, value: "tcp://vascdask-scheduler:8786"}
