# The controller for a standalone gateway:
#
#   helm install apisix-ec2 examples/helm/apisix-ec2 -f examples/helm/discovery-values.yaml

mode: discovery
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/apisix-ec2
config:
  region: us-east-1
  upstreams:
    - name: orders
      auto_scaling_group: orders-*
      port: 8080
      ready: { http_path: /healthz }
      min_ready: { percent: 75 }
