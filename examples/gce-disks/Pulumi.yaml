name: gce-disks
description: Frees the disk names that a failed VM create left on Compute Engine
runtime: nodejs
