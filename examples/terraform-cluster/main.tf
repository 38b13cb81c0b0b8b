terraform {
  required_providers {
    aws         = { source = "hashicorp/aws", version = "~> 6.13" }
    kubernetes  = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    helm        = { source = "hashicorp/helm", version = "~> 3.0" }
    eksconverge = { source = "terraform.local/eks-converge/eksconverge" }
  }
}

variable "vpc_id" { type = string }
variable "subnet_ids" { type = list(string) }
variable "admin_role_arn" {
  description = "The role that runs Terraform."
  type        = string
}
variable "kubernetes_version" { default = "1.34" }
variable "service_cidr" { default = "172.20.0.0/16" }
variable "node_groups" {
  type    = map(object({ instance_types = list(string) }))
  default = { general = { instance_types = ["m7i.large"] } }
}

locals {
  name = "main"
}

module "before_cluster" {
  source = "./node_modules/eks-converge/components/terraform/before-cluster"

  cluster_name       = local.name
  kubernetes_version = var.kubernetes_version
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids
  orphan_network     = {}
  orphan_disks       = {}
}

resource "aws_eks_cluster" "main" {
  name     = local.name
  version  = module.before_cluster.cluster_version
  role_arn = aws_iam_role.this["eks"].arn

  vpc_config { subnet_ids = module.before_cluster.subnet_ids }
  access_config { authentication_mode = "API" }
  kubernetes_network_config { service_ipv4_cidr = var.service_cidr }

  depends_on = [aws_iam_role_policy_attachment.this]
}

module "after_cluster" {
  source = "./node_modules/eks-converge/components/terraform/after-cluster"

  cluster_arn        = aws_eks_cluster.main.arn
  kubernetes_version = var.kubernetes_version
  node_groups        = [for group in aws_eks_node_group.this : group.node_group_name]
  orphan_disks       = module.before_cluster.orphan_disks
  controllers        = [aws_eks_addon.coredns.id, helm_release.web.id]
  drain              = {}

  access = {
    role_mappings = [{
      role_arn = var.admin_role_arn
      policies = [{ policy_arn = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy" }]
    }]
  }
}

# It has no version, which is left to the upgrade.
resource "aws_eks_node_group" "this" {
  for_each = var.node_groups

  cluster_name           = module.after_cluster.cluster_name_for_nodes
  node_group_name_prefix = "${each.key}-"
  node_role_arn          = aws_iam_role.this["ec2"].arn
  subnet_ids             = module.before_cluster.subnet_ids
  instance_types         = each.value.instance_types
  tags                   = module.after_cluster.node_group_tags

  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 4
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [scaling_config[0].desired_size]
  }

  depends_on = [aws_eks_addon.before_nodes]
}
