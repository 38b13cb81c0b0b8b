export type Tags = Readonly<Record<string, string>>;

/** Followed by a cluster's name. */
export const OWNERSHIP_TAG = "kubernetes.io/cluster/";
export const CONTROLLER_TAG = "elbv2.k8s.aws/cluster";
/** Auto Mode writes it, and so does Karpenter from v1 on. */
export const EKS_CLUSTER_TAG = "eks:eks-cluster-name";

/** A tag to set, or without a value one to remove. */
export interface TagEdit {
  readonly Key: string;
  readonly Value: string | undefined;
}

/**
 * Only AWS can write a tag that starts with `aws:`. Some of its services mark what they manage with the other forms.
 */
const SERVICE_TAG = /^(aws:|elasticbeanstalk:|(AWS|Amazon)\w*Managed(By)?$|AWSRDSCustom)/i;
/** These tags say only how an instance was launched, or by whom, so they name no manager. */
const INFORMATIVE_TAG = /^aws:(createdBy$|ec2launchtemplate:|ec2:fleet-id$|ec2spot:)/;

export function tagsOf(list: readonly { Key?: string | undefined; Value?: string | undefined }[] = []): Tags {
  return Object.fromEntries(list.map(({ Key = "", Value = "" }) => [Key, Value]));
}

/** The service that EC2 names as managing a resource, such as EKS Auto Mode. */
export function operatorOf({ Operator }: { Operator?: { Managed?: boolean; Principal?: string } }): string | undefined {
  return Operator?.Managed ? (Operator.Principal ?? "an AWS service") : undefined;
}

/**
 * The service that the tags name as a resource's manager, such as CloudFormation or Auto Scaling, worded for a message.
 */
export function managerByTag(tags: Tags): string | undefined {
  const mark = Object.keys(tags).find((key) => SERVICE_TAG.test(key) && !INFORMATIVE_TAG.test(key));
  return mark && `whatever tagged it ${mark}`;
}
