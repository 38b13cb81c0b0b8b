name: access-entries
description: Moves a role from aws-auth to an access entry without interrupting its login
runtime: nodejs
