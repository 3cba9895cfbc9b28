# admin: the controller writes upstreams through the Admin API. discovery: the gateways fetch their nodes from it.
mode: admin

image:
  # No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: registry.example.com/apisix-ec2
  # Default: the chart's appVersion.
  tag: ""
imagePullSecrets: []

# A Secret that you create, mounted at /etc/apisix-ec2/secret. Default: the Deployment's name.
# In admin mode it holds admin-key; in discovery mode, api-key and read-key.
secretName: ""

# Any keys of the controller's file, such as upstreams, events and drain. They win over what the chart sets.
config:
  region: us-east-1

admin:
  url: http://apisix-admin:9180
  # The gateway's etcd, through which the replicas elect a leader. With no endpoints, there is one replica.
  etcd:
    endpoints: [http://apisix-etcd:2379]
    prefix: /apisix
  replicas: 2

discovery:
  # The volume of state_dir. Without one, freezes, ejections and hand-overs end with the pod.
  persistence:
    enabled: true
    existingClaim: ""
    storageClass: ""
    size: 1Gi

serviceAccount:
  # On EKS, eks.amazonaws.com/role-arn. The role's policy is in examples/aws.
  annotations: {}

env: []
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
