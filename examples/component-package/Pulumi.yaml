name: component-package
description: Uses a platform team's own package, which is built on eks-converge
runtime: nodejs
