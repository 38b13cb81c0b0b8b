name: staged-rollout
description: Migrates, rolls two Deployments and then backfills
runtime: nodejs
