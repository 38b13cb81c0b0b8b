name: new-cluster
description: A new EKS cluster and its first workload, in one run
runtime: nodejs
