apiVersion: v1
kind: Service
metadata: { name: onit }
spec:
  selector: { app.kubernetes.io/name: onit }
  # Turns must reach an onit that is draining, or whose disk is full.
  publishNotReadyAddresses: true
  ports:
    - { name: tasks, port: 8767 }
    - { name: turns, port: 8769 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: onit }
spec:
  # One process owns the journal.
  replicas: 1
  serviceName: onit
  selector:
    matchLabels: { app.kubernetes.io/name: onit }
  template:
    metadata:
      labels: { app.kubernetes.io/name: onit }
    spec:
      serviceAccountName: onit
      enableServiceLinks: false
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would open the tokens and the journal to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: clone
          image: &image registry.example/onit:0.2.0
          command: [sh, -c, 'test -e /data/project || { rm -rf /data/clone && git clone "$REPOSITORY" /data/clone && mv /data/clone /data/project; }']
          env:
            - { name: HOME, value: /data }
            - { name: REPOSITORY, value: "https://git.example/team/project.git" }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      containers:
        - name: onit
          image: *image
          command: [onit, --config, /etc/onit/config.toml]
          env:
            - { name: HOME, value: /data }
          ports:
            - { name: tasks, containerPort: 8767 }
            - { name: turns, containerPort: 8769 }
          # A migration of a large journal may take a while, and onit answers nothing until it is over.
          startupProbe: { tcpSocket: { port: tasks }, periodSeconds: 2, failureThreshold: 900 }
          readinessProbe: { httpGet: { port: tasks, path: /health }, periodSeconds: 5 }
          # Not /health, which fails while the disk is full. A restart would lose the results held in memory.
          livenessProbe: { tcpSocket: { port: tasks }, periodSeconds: 30 }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext: *confined
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/onit }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: onit } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        # SQLite needs a block volume, and not NFS.
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
