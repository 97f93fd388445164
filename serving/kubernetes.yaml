# Build serving/Dockerfile, push it to your registry, and put its name in `image` below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cpn
spec:
  replicas: 2
  selector:
    matchLabels: {app: cpn}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: cpn}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      containers:
        - name: serving
          image: registry.example.com/cpn-serving:1
          ports:
            - {name: rest, containerPort: 8501}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
          # The status route answers 200 in any state; metadata only once a version is loaded.
          startupProbe:
            httpGet: {path: /v1/models/cpn/metadata, port: rest}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /v1/models/cpn/metadata, port: rest}
            # It waits for a REST thread like any request, and each may be busy for 30 s.
            timeoutSeconds: 35
            periodSeconds: 15
            failureThreshold: 4
          livenessProbe:
            tcpSocket: {port: rest}
          lifecycle:
            preStop: # TF Serving does not drain its requests on SIGTERM.
              exec: {command: [sleep, "35"]}
---
apiVersion: v1
kind: Service
metadata:
  name: cpn
spec:
  type: ClusterIP # There is no login: put an authenticating gateway in front before exposing it.
  selector: {app: cpn}
  ports:
    - {name: rest, port: 8501, targetPort: rest}
