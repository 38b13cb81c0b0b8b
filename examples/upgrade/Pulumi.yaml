name: upgrade
description: Upgrades a cluster with its node groups and add-ons
runtime: nodejs
