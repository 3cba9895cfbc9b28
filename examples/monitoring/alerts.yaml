# Prometheus alert rules. They expect the scrape job to be called apisix-ec2, one job per installation.
# The controller decides what is wrong and how bad it is, and exports that as apisix_ec2_condition. These rules only
# say how long a condition may last before someone is told.
groups:
  - name: apisix-ec2-conditions
    rules:
      # Each rule leaves out the instance label, so that an alert goes on when another replica takes the lead.
      - alert: ApisixEc2Critical
        expr: max by (job, name, reason) (apisix_ec2_condition{severity="critical"})
        for: 1m
        labels: { severity: critical }
        annotations: &condition
          summary: '{{ or $labels.name "The controller" }} has the condition {{ $labels.reason }}. Run apisix-ec2 status.'
          runbook: docs/reference/conditions.md#{{ $labels.reason | toLower }}

      - alert: ApisixEc2Warning
        # A condition that moves between the two severities may never be critical for long enough, so both count here.
        expr: |
          max by (job, name, reason) (apisix_ec2_condition{severity=~"warning|critical", reason!~"Degraded|Stalled|Frozen"})
            unless on (job, name, reason) ALERTS{alertname="ApisixEc2Critical", alertstate="firing"}
        for: 10m
        labels: { severity: warning }
        annotations: *condition

      - alert: ApisixEc2DeployFailing
        # These should be heard of while a deploy can still be stopped.
        expr: max by (job, name, reason) (apisix_ec2_condition{reason=~"Degraded|Stalled|HookAbandoned"})
        for: 2m
        labels: { severity: warning }
        annotations: *condition

      - alert: ApisixEc2LeftFrozen
        expr: max by (job, name, reason) (apisix_ec2_condition{reason="Frozen"})
        for: 1h
        labels: { severity: warning }
        annotations: *condition

      - alert: ApisixEc2LeftEvacuated
        expr: max by (job, name, reason) (apisix_ec2_condition{reason="ZoneEvacuated"})
        for: 12h
        labels: { severity: warning }
        annotations: *condition

  # Only a running leader has conditions, so these cannot be among them.
  - name: apisix-ec2-replicas
    rules:
      - alert: ApisixEc2Down
        expr: up{job="apisix-ec2"} == 0 or absent(up{job="apisix-ec2"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A replica of the controller cannot be scraped. Read its log.
          runbook: docs/operations.md

      - alert: ApisixEc2NoLeader
        expr: sum by (job) (apisix_ec2_leader) == 0 or absent(apisix_ec2_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica leads, so upstreams keep their nodes but do not follow the fleet.
          runbook: docs/operations.md

      - alert: ApisixEc2SeveralLeaders
        expr: sum by (job) (apisix_ec2_leader) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Several replicas write. Configure etcd, so that they elect one.
          runbook: docs/reference/conditions.md#conflict

      - alert: ApisixEc2ReloadRefused
        expr: apisix_ec2_last_reload_successful == 0 and apisix_ec2_leader == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A standby refused its file, and a restart would fail. Run apisix-ec2 validate.
          runbook: docs/reference/conditions.md#configrefused
