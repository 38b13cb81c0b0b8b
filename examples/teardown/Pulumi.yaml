name: teardown
description: An EKS cluster whose destroy leaves nothing in its VPC
runtime: nodejs
