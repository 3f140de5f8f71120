# Apply this in the cluster that runs the Jobs, and give assay a kubeconfig for the service account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: assay-jobs
  namespace: analysis
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: assay-jobs
  namespace: analysis
rules:
  # A starter needs only list, patch and delete on Jobs. The rest is for workers.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, watch, patch, delete]
  # Why a Job is stuck or has failed, and its result.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  # The tail of a failed Job's log, and the Secrets to scrub from it.
  - apiGroups: [""]
    resources: [pods/log, secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: assay-jobs
  namespace: analysis
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: assay-jobs
subjects:
  - kind: ServiceAccount
    name: assay-jobs
    namespace: analysis
