# Nothing reaches a turn. A turn reaches onit's port for turns, DNS, and HTTPS outside private networks.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: onit-turns }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/managed-by: onit }
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: onit }
      ports: [{ port: 8769 }]
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{ port: 443 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: onit }
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: onit }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8767 }]
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/managed-by: onit }
      ports: [{ port: 8769 }]
