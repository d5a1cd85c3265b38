apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    # Whoever can create a pod could otherwise create one that owns its node.
    pod-security.kubernetes.io/enforce: restricted
