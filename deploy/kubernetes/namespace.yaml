# Apply this first. A scheduler runs any code sent to it, so only this namespace and the Dask operator may reach its
# pods. That needs a network plugin that enforces NetworkPolicy.
#
# Credentials come from a Secret, made from a file of AWS_ACCESS_KEY_ID=... lines:
#   kubectl -n vascdask create secret generic vascdask-store --from-env-file=store.env
apiVersion: v1
kind: Namespace
metadata:
  name: vascdask
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: private
  namespace: vascdask
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
