# Two producers and a sink. It has never been started on a cluster.
#
#   docker build -t oni .
#   kubectl create secret generic oni --from-literal=INFORMIX_PASSWORD=... --from-literal=PGPASSWORD=...
#   kubectl apply -f share/kubernetes/oni.yml
apiVersion: v1
kind: ConfigMap
metadata: {name: oni}
data:
  cfg.yml: |
    source:
      host: informix
      port: 9088
      server: informix
      database: stores
      user: informix
      password: "${INFORMIX_PASSWORD}"
      snapshot: initial
    target:
      mode: kafka
      kafka: {brokers: "kafka:9092", topic: oni_cdc}
      postgres: {host: postgres, database: dw, user: oni, password: "${PGPASSWORD}"}
    logging: {format: json}
    monitoring:
      prometheus: {bind: 0.0.0.0, port: 9101, sink_ports: {postgres: 9101}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: oni-producer}
spec:
  replicas: 2
  selector: {matchLabels: {app: oni-producer}}
  template:
    metadata: {labels: {app: oni-producer}}
    spec:
      securityContext: {runAsNonRoot: true}
      automountServiceAccountToken: false
      containers:
        - name: oni-producer
          image: oni
          command: [oni-producer, --standby]
          envFrom: [{secretRef: {name: oni}}]
          ports: [{name: metrics, containerPort: 9101}]
          livenessProbe: {httpGet: {path: /livez, port: metrics}, initialDelaySeconds: 15, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {requests: {cpu: 500m, memory: 512Mi}}
          volumeMounts: [{name: config, mountPath: /etc/oni}]
      volumes: [{name: config, configMap: {name: oni}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: oni-sink-postgres}
spec:
  replicas: 1
  selector: {matchLabels: {app: oni-sink-postgres}}
  template:
    metadata: {labels: {app: oni-sink-postgres}}
    spec:
      securityContext: {runAsNonRoot: true}
      automountServiceAccountToken: false
      containers:
        - name: oni-sink-postgres
          image: oni
          command: [oni-sink, postgres]
          envFrom: [{secretRef: {name: oni}}]
          ports: [{name: metrics, containerPort: 9101}]
          livenessProbe: {httpGet: {path: /livez, port: metrics}, initialDelaySeconds: 15, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {requests: {cpu: 500m, memory: 512Mi}}
          volumeMounts: [{name: config, mountPath: /etc/oni}]
      volumes: [{name: config, configMap: {name: oni}}]
