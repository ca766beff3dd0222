# For clusters that refuse SYS_PTRACE: hangdog starts the server, and needs no privilege.
# It only reports. Set the image (the Dockerfile's `server` target) and what follows `--`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: inference}
  template:
    metadata:
      labels: {app.kubernetes.io/name: inference}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: server
          image: your-server-with-hangdog:1.0
          command: [/opt/hangdog/bin/hangdog, run]
          args:
            - --listen=0.0.0.0:9747  # Prometheus cannot reach loopback
            - --out=/var/lib/hangdog
            - --
            - vllm
            - serve
            - /models/your-model
            - --tensor-parallel-size=4
          env:
            # This user has no entry in the image, and servers keep their caches at home.
            - {name: USER, value: server}
            - {name: HOME, value: /tmp}
            - name: HANGDOG_WEBHOOK
              valueFrom:
                secretKeyRef: {name: hangdog, key: webhook, optional: true}
          ports:
            - {name: http, containerPort: 8000}
            - {name: hangdog, containerPort: 9747}
          # No probe asks hangdog: here, its failure would count against the server.
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            limits: {nvidia.com/gpu: "4"}
          securityContext:
            runAsUser: 65532
            runAsGroup: 65532
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: incidents, mountPath: /var/lib/hangdog}
            - {name: scratch, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # No sizeLimit: going over one evicts the pod. hangdog keeps to --max-size by itself.
        - name: incidents
          emptyDir: {}
        - name: scratch
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory}
