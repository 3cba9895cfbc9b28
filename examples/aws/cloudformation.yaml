# For the account and region of the instances. docs/guide.md says how to deploy it.
# Because of the transform, create-stack and update-stack need CAPABILITY_AUTO_EXPAND, and an update needs the template
# itself in place of --use-previous-template. `aws cloudformation deploy` needs neither.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::LanguageExtensions
Description: The event queue, its rules, the lifecycle hooks and the IAM policy for apisix-ec2

Parameters:
  AutoScalingGroupNames:
    Description: >-
      Existing groups to put the hooks on, with commas between them, or the word none. Their names must differ in more
      than punctuation.
    Type: CommaDelimitedList
    Default: none
  AutoScalingGroupName:
    Description: >-
      One more such group, whose name may have any character. Empty for none. Do not move it into the list later,
      because CloudFormation would delete its hooks.
    Type: String
    Default: ""
  GroupNamePattern:
    Description: >-
      Groups whose hooks the controller may complete, such as web-*. Empty for only the groups above. Set it for groups
      that a deploy tool creates, and for over 50 groups, whose names may not fit into one policy.
    Type: String
    Default: ""
  HookName:
    Description: As under drain.hooks in the controller's file.
    Type: String
    Default: apisix-ec2-drain
    AllowedPattern: "[A-Za-z0-9_/-]{1,255}"
  LaunchHookName:
    Description: As under launch.hooks in the controller's file, such as apisix-ec2-launch. Empty for no launch hook.
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_/-]{0,255}"
  LaunchDefaultResult:
    Description: What becomes of a new instance when no controller answers for it.
    Type: String
    Default: CONTINUE
    AllowedValues: [CONTINUE, ABANDON]
  HookTimeoutSeconds:
    Description: How long a hook waits for a controller that says nothing. Keep it above refresh_interval.
    Type: Number
    Default: 300
    MinValue: 30
    MaxValue: 7200
  StateBucket:
    Description: An existing bucket, as in state_url in the controller's file. Empty for none.
    Type: String
    Default: ""
  StatePrefix:
    Description: The prefix in state_url, with no slash at either end.
    Type: String
    Default: apisix-ec2
    AllowedPattern: "[^/*]([^*]*[^/*])?"
  ControllerRoleName:
    Description: An existing role to attach the policy to. Empty to attach it yourself.
    Type: String
    Default: ""

Rules:
  EachGroupOnce:
    Assertions:
      - Assert: !Not [!Contains [!Ref AutoScalingGroupNames, !Ref AutoScalingGroupName]]
        AssertDescription: AutoScalingGroupNames must not be empty, or have the group of AutoScalingGroupName.

Conditions:
  HasGroups: !Not [!Equals [!Join [",", !Ref AutoScalingGroupNames], none]]
  HasGroup: !Not [!Equals [!Ref AutoScalingGroupName, ""]]
  HasPattern: !Not [!Equals [!Ref GroupNamePattern, ""]]
  HasState: !Not [!Equals [!Ref StateBucket, ""]]
  HasRole: !Not [!Equals [!Ref ControllerRoleName, ""]]
  HasLaunchHook: !And [!Condition HasGroup, !Not [!Equals [!Ref LaunchHookName, ""]]]
  HasLaunchHooks: !And [!Condition HasGroups, !Not [!Equals [!Ref LaunchHookName, ""]]]
  AnswersListedGroups: !And [!Condition HasGroups, !Not [!Condition HasPattern]]
  HasHooks: !Or [!Condition HasGroup, !Condition HasPattern]

Resources:
  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      # An older event tells nothing that a listing has not.
      MessageRetentionPeriod: 300
      # EventBridge cannot write to a queue under the AWS-managed KMS key, but it can under SQS's own.
      SqsManagedSseEnabled: true

  # Whoever can send to the queue can take a node out of service.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  [!GetAtt InstanceRule.Arn, !GetAtt TagRule.Arn, !GetAtt AutoScalingRule.Arn, !GetAtt StandbyRule.Arn]

  InstanceRule:
    Type: AWS::Events::Rule
    Properties:
      Description: State changes and Spot warnings, for apisix-ec2
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Instance State-change Notification
          - EC2 Spot Instance Interruption Warning
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  TagRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Tag changes on instances, for apisix-ec2
      EventPattern:
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail:
          service: [ec2]
          resource-type: [instance]
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  AutoScalingRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Lifecycle actions and finished launches, for apisix-ec2
      EventPattern:
        source: [aws.autoscaling]
        detail-type:
          - EC2 Instance-launch Lifecycle Action
          - EC2 Instance-terminate Lifecycle Action
          - EC2 Instance Launch Successful
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  # These calls send no event of their own. The rule hears of them only if the account has a CloudTrail trail.
  StandbyRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Members that enter Standby or are detached, for apisix-ec2
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [EnterStandby, ExitStandby, DetachInstances]
      Targets: [{ Id: queue, Arn: !GetAtt Queue.Arn }]

  # It needs no notification target: its actions reach the queue through AutoScalingRule.
  DrainHook:
    Type: AWS::AutoScaling::LifecycleHook
    Condition: HasGroup
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroupName
      LifecycleHookName: !Ref HookName
      LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
      HeartbeatTimeout: !Ref HookTimeoutSeconds
      # On a timeout, the group's other hooks still run.
      DefaultResult: CONTINUE

  LaunchHook:
    Type: AWS::AutoScaling::LifecycleHook
    Condition: HasLaunchHook
    Properties:
      AutoScalingGroupName: !Ref AutoScalingGroupName
      LifecycleHookName: !Ref LaunchHookName
      LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
      HeartbeatTimeout: !Ref HookTimeoutSeconds
      # Under ABANDON, a group can launch nothing while the controller is down.
      DefaultResult: !Ref LaunchDefaultResult

  # The same two hooks for each group of the list. Their ids come from the group's name, so the list's order is free.
  Fn::ForEach::Groups:
    - Group
    - !Ref AutoScalingGroupNames
    - DrainHookOf&{Group}:
        Type: AWS::AutoScaling::LifecycleHook
        Condition: HasGroups
        Properties:
          AutoScalingGroupName: !Ref Group
          LifecycleHookName: !Ref HookName
          LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
          HeartbeatTimeout: !Ref HookTimeoutSeconds
          DefaultResult: CONTINUE
      LaunchHookOf&{Group}:
        Type: AWS::AutoScaling::LifecycleHook
        Condition: HasLaunchHooks
        Properties:
          AutoScalingGroupName: !Ref Group
          LifecycleHookName: !Ref LaunchHookName
          LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
          HeartbeatTimeout: !Ref HookTimeoutSeconds
          DefaultResult: !Ref LaunchDefaultResult

  ControllerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What apisix-ec2 needs for discovery, events, hooks and metrics
      Roles: !If [HasRole, [!Ref ControllerRoleName], !Ref AWS::NoValue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # IAM cannot narrow these to a resource.
          - Sid: Discover
            Effect: Allow
            Action:
              - ec2:DescribeInstances
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeAutoScalingInstances
              - autoscaling:DescribeInstanceRefreshes
              # Only doctor reads the hooks.
              - autoscaling:DescribeLifecycleHooks
            Resource: "*"
          # Used only for declarations with `cloudwatch: true`.
          - Sid: PublishMetrics
            Effect: Allow
            Action: cloudwatch:PutMetricData
            Resource: "*"
            Condition:
              StringEquals: { "cloudwatch:namespace": APISIX/EC2 }
          - Sid: ConsumeEvents
            Effect: Allow
            Action: [sqs:ReceiveMessage, sqs:DeleteMessage]
            Resource: !GetAtt Queue.Arn
          - !If
            - HasHooks
            - Sid: AnswerHooks
              Effect: Allow
              Action: [autoscaling:RecordLifecycleActionHeartbeat, autoscaling:CompleteLifecycleAction]
              Resource: !Sub
                - arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/${Groups}
                - Groups: !If [HasPattern, !Ref GroupNamePattern, !Ref AutoScalingGroupName]
            - !Ref AWS::NoValue
          - !If
            - AnswersListedGroups
            - Sid: AnswerHooksOfListedGroups
              Effect: Allow
              Action: [autoscaling:RecordLifecycleActionHeartbeat, autoscaling:CompleteLifecycleAction]
              # Fn::Join puts only plain text between the names, so the region is a condition and not part of each ARN.
              Resource: !Split
                - ","
                - !Sub
                  - arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/${Groups}
                  - Groups: !Join
                      - ",arn:*:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/"
                      - !Ref AutoScalingGroupNames
              Condition:
                StringEquals:
                  aws:RequestedRegion: !Ref AWS::Region
            - !Ref AWS::NoValue
          - !If
            - HasState
            - Sid: KeepState
              Effect: Allow
              # Without ListBucket, S3 denies the read of an object that does not exist yet.
              Action: [s3:GetObject, s3:PutObject, s3:ListBucket]
              Resource:
                - !Sub arn:${AWS::Partition}:s3:::${StateBucket}
                - !Sub arn:${AWS::Partition}:s3:::${StateBucket}/${StatePrefix}/*
            - !Ref AWS::NoValue

Outputs:
  QueueUrl:
    Description: For events.queue_url in the controller's file.
    Value: !Ref Queue
  PolicyArn:
    Description: For the controller's role.
    Value: !Ref ControllerPolicy
