# The template of every turn's pod. onit sets its name, its command and two labels.
apiVersion: v1
kind: Pod
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: turn
      image: registry.example/onit:0.2.0
      workingDir: /home/agent
      # An API key or a long-lived token. Copies of a login break when one of them is refreshed.
      envFrom:
        - secretRef: { name: agent-keys }
      resources:
        requests: { cpu: 500m, memory: 1Gi }
        limits: { memory: 4Gi, ephemeral-storage: 10Gi }
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        - { name: home, mountPath: /home/agent }
  volumes:
    - { name: tmp, emptyDir: {} }
    - { name: home, emptyDir: {} }
