# NATS holds submitted scripts that are too large for a Secret. Nothing else on Kubernetes needs it.
#
#   openssl rand -hex 32 | tr -d '\n' > hibana-secret
#   kubectl create secret generic hibana-nats -n NAMESPACE --from-file=token=hibana-secret
#   kubectl apply -n NAMESPACE -f deploy/nats.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: hibana-nats
data:
  nats.conf: |
    port: 4222
    authorization { token: $QUOTED_TOKEN }
    jetstream { store_dir: $STORE }
---
apiVersion: v1
kind: Service
metadata:
  name: hibana-nats
spec:
  selector:
    app.kubernetes.io/name: hibana-nats
  ports:
    - name: client
      port: 4222
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hibana-nats
spec:
  serviceName: hibana-nats
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hibana-nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hibana-nats
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nats
          image: nats:2.10-alpine
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: TOKEN
              valueFrom:
                secretKeyRef:
                  name: hibana-nats
                  key: token
            # NATS parses a variable's value, and would take a token that starts with a digit for a number.
            - name: QUOTED_TOKEN
              value: "'$(TOKEN)'"
            - name: STORE
              value: /data
          ports:
            - containerPort: 4222
          readinessProbe:
            tcpSocket:
              port: 4222
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/nats
            - name: data
              mountPath: /data
      volumes:
        - name: config
          configMap:
            name: hibana-nats
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
