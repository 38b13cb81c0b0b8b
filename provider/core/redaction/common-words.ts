/** The frequent words of this package's and its servers' messages, and the usual values of settings. */
const COMMON_WORDS = new Set(
  `about above accepts access account act add address admin administrator admins adopt after again agree aliases all
  allow allows alone also always anchor and annotation another answer any api app apply apps are arguments arn auth
  authentication authenticator available away aws back backend bad bearer because becomes been before begun being
  belong both but caller calling can cannot case cause certificate change changed changes check checking choose
  claims cloud cluster colon comma command complete condition config conflict connection container context control
  converge correct could count counts create created creates credentials current damaged data debug default defaults
  delete deleted deleting denied deny deploy deployment deployments destroy destroyed dev did different digits
  disabled disagree disk disks document does done each earlier edit eks else empty enabled ended endpoint ends
  engine entries entry environment error every everyone exist exists exit fail failed failing false fatal field
  fields file finish first fix flag for forbidden found free from gcp get give given gives goes gone google group
  groups guard had has have health help here hold holds how http https hyphens identity ids ignores image import
  indent indentation info inside inspects installed instead invalid its job jobs json just keeps kept key kind known
  kube kubeconfig kubectl kubernetes label last later leave left letters line lines list listing live local log
  logging login long longer look lower machine made make managed map maps matches may merge message minor mirror
  missing mode more move must name named names namespace needs nested never new newer node nodes none not nothing
  now null number object off old once one only operation order orphan orphans other out over overrides overwritten
  own owned owner owners owns package pass patch path pin plain plane pod pods policies policy port principal print
  private production profile progress project provider proxy public pulumi put quote quotes raise reached read
  reading ready reason reclaim record recorded recording refused region regional remove removes repeat replace
  replica replicas reply report reports request requests required resource resources restore restores resumes
  revision role roles roll rolled rollout rollouts root route run running runs same says secret see seen selects
  server service session set sets show shows since snapshot some someone something spaces spec stable stack stands
  start starts state status step still stop stopped succeeded success such system tag tags take taken takes target
  tcp team terraform test text than that the them then there these they this those through time timeout token too
  true twice two type unavailable under undo undone unknown unless until update updated upgrade usage use used user
  username users uses valid value values version versions view volume volumes wait waiting waits wanted warn warning
  was watch web were what whatever when where which while who whole whose will with without would write writes
  written wrote yaml yes yet you your zones`.split(/\s+/),
);

/** Hiding such a word wherever it stands would garble a message, and the gaps would give the word away. */
export function isCommonWord(lowerCase: string): boolean {
  return COMMON_WORDS.has(lowerCase);
}
