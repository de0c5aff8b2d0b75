# One large volume, on a cluster that ends with it. The operator sets DASK_SCHEDULER_ADDRESS.
# After a failure, delete the job and apply it again: the run resumes.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: brain
  namespace: vascdask
spec:
  job:
    spec:
      restartPolicy: Never # the operator deletes the cluster only once this pod has succeeded or failed
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      automountServiceAccountToken: false
      containers:
        - name: run
          image: vascdask:0.3.0
          args: [vascdask, run, "s3://lab/brain.ome.zarr", -o, "s3://lab/brain-graph"]
          envFrom:
            - secretRef: {name: vascdask-store}
          resources:
            requests: {cpu: "1", memory: 8Gi}
            limits: {cpu: "1", memory: 8Gi}
          securityContext: {allowPrivilegeEscalation: false}
  cluster:
    spec:
      idleTimeout: 7200 # seconds without a task; frees the workers if the job's pod is deleted or never starts
      worker:
        replicas: 64
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 10001}
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: vascdask:0.3.0
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --no-dashboard]
              envFrom:
                - secretRef: {name: vascdask-store}
              resources:
                requests: {cpu: "1", memory: 3Gi}
                limits: {cpu: "1", memory: 3Gi}
              securityContext: {allowPrivilegeEscalation: false}
      scheduler:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 10001}
          automountServiceAccountToken: false
          containers:
            - name: scheduler
              image: vascdask:0.3.0
              args: [dask, scheduler]
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {cpu: "1", memory: 2Gi}
              securityContext: {allowPrivilegeEscalation: false}
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: brain
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
