# Two replicas beside a gateway with etcd. examples/kubernetes.yaml is what these values give.

serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/apisix-ec2
