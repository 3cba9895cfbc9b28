apiVersion: v2
name: apisix-ec2
description: EC2 service discovery for Apache APISIX
type: application
version: 0.1.0
appVersion: 0.1.0
