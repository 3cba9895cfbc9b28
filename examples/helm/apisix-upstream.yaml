# For APISIX Ingress Controller 2.x. serviceName is a name under the controller's `upstreams`.

apiVersion: apisix.apache.org/v2
kind: ApisixUpstream
metadata:
  name: orders
spec:
  ingressClassName: apisix
  discovery:
    type: ec2
    serviceName: orders
  # The feed carries only nodes, so the check that takes sick ones out stands here.
  healthCheck:
    active:
      type: http
      httpPath: /healthz
      healthy: { interval: 10s, successes: 2 }
      unhealthy: { interval: 10s, httpFailures: 2, tcpFailures: 2 }
---
apiVersion: apisix.apache.org/v2
kind: ApisixRoute
metadata:
  name: orders
spec:
  ingressClassName: apisix
  http:
    - name: orders
      match:
        paths: [/orders/*]
      upstreams:
        - name: orders
