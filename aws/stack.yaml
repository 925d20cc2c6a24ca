# Everything that cluster.yaml expects to exist. It has never been deployed; see docs/aws.md.
#
#   aws cloudformation deploy --stack-name doctta --template-file aws/stack.yaml \
#     --capabilities CAPABILITY_NAMED_IAM --parameter-overrides SshRange=203.0.113.7/32
#
# The stack's name must be cluster.yaml's cluster_name: the policies match instances by it.
AWSTemplateFormatVersion: "2010-09-09"
Description: The bucket, roles and security group of a doctta-platform cluster

Parameters:
  SshRange:
    Type: String
    Description: The addresses that may reach the nodes by SSH
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}/([89]|[12]\d|3[0-2])'
    ConstraintDescription: must be an IPv4 range no wider than /8, such as 203.0.113.7/32

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    # Tenants' data and models outlive the stack.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    # No versioning: it would keep what `tenants delete` removes.
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  # In the region's default VPC.
  Nodes:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from one range, and anything between the nodes
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: {Ref: SshRange}}
  BetweenNodes:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      GroupId: {Fn::GetAtt: [Nodes, GroupId]}
      IpProtocol: "-1"
      SourceSecurityGroupId: {Fn::GetAtt: [Nodes, GroupId]}

  StorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {Fn::Sub: "${AWS::StackName}-store"}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:ListBucketMultipartUploads]
            Resource: {Fn::Sub: "${Bucket.Arn}"}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: {Fn::Sub: "${Bucket.Arn}/*"}

  # What Ray's autoscaler calls when cache_stopped_nodes is false.
  ScalingPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {Fn::Sub: "${AWS::StackName}-scaling"}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: FindNodes
            Effect: Allow
            Action: [ec2:DescribeInstances]
            Resource: "*"  # EC2's Describe actions take no narrower one
          - Sid: FindTheImage
            Effect: Allow
            Action: [ssm:GetParameters]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/deeplearning/*"}
          - Sid: LaunchIntoThisCluster
            Effect: Allow
            Action: [ec2:RunInstances]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"}
            Condition:
              StringEquals:
                aws:RequestTag/ray-cluster-name: {Ref: AWS::StackName}
                ec2:MetadataHttpTokens: required
          - Sid: WhatALaunchUses
            Effect: Allow
            Action: [ec2:RunInstances]
            Resource:
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}::image/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/ray-autoscaler*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/${Nodes.GroupId}"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:spot-instances-request/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:subnet/*"
              - Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*"
          - Sid: TagAtLaunch
            Effect: Allow
            Action: [ec2:CreateTags]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"}
            Condition:
              StringEquals: {ec2:CreateAction: RunInstances}
          - Sid: TagAndEndThisClustersNodes
            Effect: Allow
            Action: [ec2:CreateTags, ec2:TerminateInstances]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"}
            Condition:
              StringEquals:
                aws:ResourceTag/ray-cluster-name: {Ref: AWS::StackName}
          - Sid: GiveWorkersTheirRole
            Effect: Allow
            Action: [iam:PassRole]
            Resource: {Fn::GetAtt: [WorkerRole, Arn]}
            Condition:
              StringEquals: {iam:PassedToService: ec2.amazonaws.com}

  # To find the head of a cluster that someone else started. No node has it.
  ConnectPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {Fn::Sub: "${AWS::StackName}-connect"}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ec2:DescribeInstances]
            Resource: "*"

  # What `ray up` calls besides. No node has it.
  LaunchPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: {Fn::Sub: "${AWS::StackName}-launch"}
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:DescribeInstanceTypes
              - ec2:DescribeKeyPairs
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
            Resource: "*"
          - Effect: Allow
            Action: [ec2:CreateKeyPair]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:key-pair/ray-autoscaler*"}
          - Effect: Allow
            Action: [iam:PassRole]
            Resource: {Fn::GetAtt: [HeadRole, Arn]}
            Condition:
              StringEquals: {iam:PassedToService: ec2.amazonaws.com}

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: [sts:AssumeRole], Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns: [{Ref: StorePolicy}, {Ref: ScalingPolicy}]
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: {Fn::Sub: "${AWS::StackName}-head"}
      Roles: [{Ref: HeadRole}]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: [sts:AssumeRole], Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns: [{Ref: StorePolicy}]
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: {Fn::Sub: "${AWS::StackName}-worker"}
      Roles: [{Ref: WorkerRole}]

Outputs:
  Store:
    Description: For provider.doctta_store in cluster.yaml
    Value: {Fn::Sub: "s3://${Bucket}"}
  SecurityGroup:
    Description: For SecurityGroupIds in cluster.yaml
    Value: {Fn::GetAtt: [Nodes, GroupId]}
