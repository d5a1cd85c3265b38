apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agents
resources: [namespace.yaml, role.yaml, onit.yaml, network-policy.yaml]
configMapGenerator:
  - name: onit
    files: [config.toml, pod.yaml]
