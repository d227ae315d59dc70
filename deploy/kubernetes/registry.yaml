# The settings come from the Secret comfy-app-registry. docs/running-a-registry.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: comfy-app-registry
spec:
  replicas: 3
  selector:
    matchLabels: {app: comfy-app-registry}
  strategy:
    type: Recreate # two versions must not serve one database
  template:
    metadata:
      labels: {app: comfy-app-registry}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8100"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: registry
          image: comfy-app-registry:TAG
          ports:
            - {name: http, containerPort: 8100}
          envFrom:
            - secretRef: {name: comfy-app-registry}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300 # a large catalogue takes minutes to index
          # Not /readyz: an S3 outage would take every replica out at once, though lists and search still work.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"] # until the Service has stopped sending requests here
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 3200Mi} # with all three helpers at their budget
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: uploads, mountPath: /tmp}
      volumes:
        - name: uploads
          emptyDir: {sizeLimit: 3Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: comfy-app-registry
spec:
  selector: {app: comfy-app-registry}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: comfy-app-registry
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: comfy-app-registry}
