terraform {
  required_providers {
    eksconverge = { source = "terraform.local/eks-converge/eksconverge" }
    kubernetes  = { source = "hashicorp/kubernetes" }
  }
}

# The cluster is made elsewhere. For one in the same configuration, see "Wiring" in docs/terraform.md.
variable "cluster_name" {
  type = string
}

variable "role_arn" {
  type = string
}

variable "stable_for" {
  type    = string
  default = "3s"
}

resource "eksconverge_cluster_ready" "main" {
  cluster_name = var.cluster_name
  stable_for   = var.stable_for
}

resource "eksconverge_aws_auth_mapping" "team" {
  cluster_name  = eksconverge_cluster_ready.main.cluster_name
  owner         = "terraform-example"
  role_mappings = [{ role_arn = var.role_arn, username = "team:{{SessionName}}", groups = ["team"] }]
}

# This provider cannot refresh while the endpoint is unknown. So after the cluster is re-created, first run
# terraform apply -target=eksconverge_cluster_ready.main
provider "kubernetes" {
  host                   = eksconverge_cluster_ready.main.endpoint
  cluster_ca_certificate = base64decode(eksconverge_cluster_ready.main.certificate_authority)

  # The provider refuses a login command that is unknown, so this cannot come from the kubeconfig.
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--cluster-name", var.cluster_name, "--output", "json"]
  }
}

resource "kubernetes_config_map_v1" "team" {
  metadata {
    name = "team"
  }
  data = { principals = join(",", eksconverge_aws_auth_mapping.team.principals) }
}
