# config.yaml of the gateway that the suite runs against. Everything listens on loopback, and the keys are public.

apisix:
  extra_lua_path: /opt/apisix-ec2/?.lua
  lua_module_hook: aws-discovery-hook
  node_listen:
    - ip: 127.0.0.1
      port: 9080
  proxy_mode: http&stream
  stream_proxy:
    tcp:
      - addr: 127.0.0.1:9100
  enable_ipv6: false
  enable_control: false
  ssl:
    enable: false

nginx_config:
  # With one worker, a change that one request has seen holds for the next.
  worker_processes: 1

plugin_attr:
  ec2-upstream:
    zone: use1-az1
  prometheus:
    enable_export_server: false

deployment:
  role: traditional
  role_traditional:
    config_provider: etcd
  etcd:
    host:
      - http://127.0.0.1:2379
  admin:
    admin_listen:
      ip: 127.0.0.1
      port: 9180
    admin_key:
      - name: admin
        key: test-admin-key
        role: admin
      - name: viewer
        key: test-viewer-key
        role: viewer
