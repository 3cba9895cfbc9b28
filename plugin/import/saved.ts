/** Puts a load balancer together from the AWS CLI's saved output, as JSON or YAML, in files of any order. */
import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { ConfigDocument } from '../config/document.js';
import { ConfigError } from '../config/error.js';
import { checkSchema, type Path } from '../lib/problems.js';
import { ENTRIES, type Entry, type LoadBalancer, partsOfArn } from '../model/load-balancer.js';

const outputSchema = z
  .object({
    LoadBalancers: z.array(ENTRIES.LoadBalancers),
    Listeners: z.array(ENTRIES.Listeners),
    Rules: z.array(ENTRIES.Rules),
    TargetGroups: z.array(ENTRIES.TargetGroups),
    Attributes: z.array(ENTRIES.Attributes),
    TargetHealthDescriptions: z.array(ENTRIES.TargetHealthDescriptions),
    AutoScalingGroups: z.array(ENTRIES.AutoScalingGroups),
    LifecycleHooks: z.array(ENTRIES.LifecycleHooks),
    /** AWS does not print this. A user may add it, to say whose attributes or targets these are. */
    TargetGroupArn: z.string(),
    NextToken: z.string(),
    NextMarker: z.string(),
  })
  .partial();

type Output = z.output<typeof outputSchema> & {
  readonly file: string;
  readonly error: (path: Path, message: string) => ConfigError;
};

/** Only a load balancer's attributes have these keys. */
const BALANCER_KEYS = /^(deletion_protection|access_logs|idle_timeout|routing\.http)\./;

const lacking = (message: string): ConfigError =>
  new ConfigError([{ file: undefined, line: undefined, field: '--from', message }]);

/** `wanted` is a name or an ARN, which is needed only if the files hold several load balancers. */
export function readSaved(files: readonly string[], wanted: string | undefined): LoadBalancer {
  const outputs = [...new Set(files)].flatMap(readOutputs);
  const allListeners = distinct(
    outputs.flatMap(({ Listeners = [] }) => Listeners),
    (it) => it.ListenerArn,
  );
  const arn = chooseBalancer(allListeners, wanted);
  const targetGroups = distinct(
    outputs.flatMap(({ TargetGroups = [] }) => TargetGroups),
    (it) => it.TargetGroupArn,
  );

  const isBalancers = ({ Attributes }: Output): boolean =>
    Attributes?.some(({ Key }) => BALANCER_KEYS.test(Key)) ?? false;
  const ownerOf = (output: Output) => output.TargetGroupArn ?? targetGroupNamedBy(output, targetGroups);
  const attributes = byOwner(
    outputs.filter((it) => it.Attributes && !isBalancers(it)),
    ownerOf,
  );
  const targets = byOwner(
    outputs.filter((it) => it.TargetHealthDescriptions),
    ownerOf,
  );
  const rules = byOwner(
    outputs.filter((it) => it.Rules),
    (output) => listenerOf(output, allListeners),
  );
  const hasGroups = outputs.some((it) => it.AutoScalingGroups);
  return {
    arn,
    attributes: byOwner(outputs.filter(isBalancers), () => arn).get(arn)?.Attributes,
    listeners: allListeners
      .filter(({ LoadBalancerArn }) => LoadBalancerArn === arn)
      .map((listener) => ({ ...listener, rules: rules.get(listener.ListenerArn)?.Rules })),
    targetGroups: targetGroups.map((group) => ({
      ...group,
      attributes: attributes.get(group.TargetGroupArn)?.Attributes,
      targets: targets.get(group.TargetGroupArn)?.TargetHealthDescriptions,
    })),
    groups: hasGroups
      ? distinct(
          outputs.flatMap(({ AutoScalingGroups = [] }) => AutoScalingGroups),
          (it) => it.AutoScalingGroupName,
        )
      : undefined,
    hooks: outputs.flatMap(({ LifecycleHooks = [] }) => LifecycleHooks),
  };
}

/** A file holds one command's output, or a list of them. */
function readOutputs(file: string): Output[] {
  const document = new ConfigDocument(file);
  const root = document.toValue((_path, value) => value ?? undefined);
  return [root].flat().map((value, index) => {
    const parent = Array.isArray(root) ? [index] : [];
    const locate = (path: Path, message: string) => document.locate({ path: [...parent, ...path], message });
    const error: Output['error'] = (path, message) => new ConfigError([locate(path, message)]);
    const checked = checkSchema(outputSchema, value);
    if (!checked.ok) throw new ConfigError(checked.problems.map(({ path, message }) => locate(path, message)));
    if (!Object.keys(ENTRIES).some((list) => list in checked.value)) {
      throw error(
        [],
        `is not the whole output of a describe command; expected one of ${Object.keys(ENTRIES).join(', ')}`,
      );
    }
    if (checked.value.NextToken || checked.value.NextMarker) {
      throw error([], 'is only a page of a longer list; save it again without --max-items or --no-paginate');
    }
    return { ...checked.value, file, error };
  });
}

function distinct<Item>(items: readonly Item[], idOf: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [idOf(item), item])).values()];
}

function chooseBalancer(listeners: readonly Entry<'Listeners'>[], wanted: string | undefined): string {
  const all = [...new Set(listeners.map(({ LoadBalancerArn }) => LoadBalancerArn))];
  if (all.length === 0) throw lacking('no file has listeners; add the output of describe-listeners');
  const [arn, another] = all.filter((it) => wanted === undefined || wanted === it || wanted === partsOfArn(it).name);
  if (arn !== undefined && another === undefined) return arn;
  throw lacking(
    `name one of the load balancers in these files: ${all.map((it) => partsOfArn(it).name ?? it).join(', ')}`,
  );
}

function byOwner(outputs: readonly Output[], ownerOf: (output: Output) => string): Map<string, Output> {
  const owned = new Map<string, Output>();
  for (const output of outputs) {
    const owner = ownerOf(output);
    const rival = owned.get(owner);
    if (rival) throw output.error([], `describes ${owner}, and so does ${rival.file}; keep one of them`);
    owned.set(owner, output);
  }
  return owned;
}

/** A rule's ARN begins like its listener's. The default rule comes last, so a list without it was cut short. */
function listenerOf({ Rules = [], error }: Output, listeners: readonly Entry<'Listeners'>[]): string {
  if (!Rules.some(({ Priority }) => Priority === 'default')) {
    throw error(['Rules'], 'has no default rule; save the whole output of describe-rules --listener-arn');
  }
  const owners = Rules.map(({ RuleArn }) => RuleArn?.replace(':listener-rule/', ':listener/').replace(/\/[^/]*$/, ''));
  const [owner = listeners.length === 1 ? listeners[0]?.ListenerArn : undefined, another] = new Set(owners);
  if (another !== undefined) throw error(['Rules'], "has the rules of several listeners; save each listener's apart");
  if (owner !== undefined && listeners.some(({ ListenerArn }) => ListenerArn === owner)) return owner;
  throw error(['Rules'], 'belongs to no listener in these files; add the output of describe-listeners');
}

/** Saved attributes and targets do not name their target group, so the name of the file or its folder must. */
function targetGroupNamedBy({ file, error }: Output, groups: readonly Entry<'TargetGroups'>[]): string {
  const wordsOf = (text: string): string => `-${text.replace(/[^a-zA-Z0-9]/g, '-')}-`;
  for (const place of [basename(file), basename(dirname(file))]) {
    const named = groups.filter(({ TargetGroupName }) => wordsOf(place).includes(wordsOf(TargetGroupName)));
    // `orders-blue.json` has the name of `orders` in it too.
    const longest = named.find((group) =>
      named.every((it) => wordsOf(group.TargetGroupName).includes(wordsOf(it.TargetGroupName))),
    );
    if (longest) return longest.TargetGroupArn;
  }
  if (groups.length === 1 && groups[0]) return groups[0].TargetGroupArn;
  throw error(
    [],
    "does not say which target group it describes; put that group's name, and no other's, in the file's name",
  );
}
