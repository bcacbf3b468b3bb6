# The server, with each session in a Pod. Put your own two images in place of those marked.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cellkeep, namespace: cellkeep-server}
spec:
  # Sessions live in one process, and the next resumes them only once this one has saved them.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: cellkeep-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cellkeep-server}
    spec:
      serviceAccountName: cellkeep
      enableServiceLinks: false
      # Time to drain, and then to save the sessions.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        # Otherwise each start would open the saved sessions to that group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: cellkeep-server # yours, from images/server.Dockerfile
          imagePullPolicy: IfNotPresent
          args:
            - --tokens=/etc/cellkeep/tokens
            - --server-name=cellkeep.cellkeep-server
            - --server-name=cellkeep.cellkeep-server.svc.cluster.local
            - --state-dir=/data/sessions
            - --kubernetes
            - --namespace=cellkeep-sessions
            - --image=cellkeep-data # yours, from images/data.Dockerfile
          env:
            # For the key of saved sessions' images.
            - {name: XDG_STATE_HOME, value: /data/state}
          ports:
            - {name: http, containerPort: 8765}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tokens, mountPath: /etc/cellkeep, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tokens, secret: {secretName: cellkeep-tokens, defaultMode: 0440}}
        - {name: data, persistentVolumeClaim: {claimName: cellkeep}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cellkeep, namespace: cellkeep-server}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata: {name: cellkeep, namespace: cellkeep-server}
spec:
  selector: {app.kubernetes.io/name: cellkeep-server}
  ports:
    - {name: http, port: 8765, targetPort: http}
