# A standing cluster for ingest.yaml, with no workers while there is no work.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: vascdask
  namespace: vascdask
spec:
  worker:
    replicas: 0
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
        dask.org/cluster-name: vascdask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: vascdask
  namespace: vascdask
spec:
  cluster: vascdask
  minimum: 0
  maximum: 64
