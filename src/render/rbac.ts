// Builds the RBAC objects that give a Job only the permissions that `ensure` uses.

import type { V1ObjectMeta, V1PolicyRule } from '@kubernetes/client-node';
import { KINDS, type Kind, TARGET_KINDS, WORKLOAD_KINDS } from '../kube/kinds.ts';
import type { Manifest, ObjectRef } from '../kube/objects.ts';
import type { Options } from '../options/flags.ts';
import {
  caSecretRefOf,
  checkCaSecretIsSeparate,
  secretRefOf,
  selectionOf,
  selectsTargets,
} from '../options/options.ts';

const RBAC_GROUP = 'rbac.authorization.k8s.io';

/** These rules let a Job find the pods behind a Service to probe them. RBAC cannot limit these lists by name. */
const ENDPOINT_RULES: V1PolicyRule[] = [
  { ...resourceOf('Service'), verbs: ['list'] },
  { ...resourceOf('EndpointSlice'), verbs: ['list'] },
];

/** Returns a ServiceAccount, a Role and a ClusterRole, and another Role for a CA in another namespace. Each role comes with its binding. */
export function rbacObjects(options: Options, metadata: V1ObjectMeta, clusterRoleName: string): Manifest[] {
  const { namespace, ...clusterScopedMetadata } = metadata;
  const subjects = [{ kind: 'ServiceAccount', name: metadata.name, namespace }];
  const roleWithBinding = (kind: string, roleMetadata: V1ObjectMeta, rules: V1PolicyRule[]): Manifest[] => [
    { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata: roleMetadata, rules },
    {
      apiVersion: `${RBAC_GROUP}/v1`,
      kind: `${kind}Binding`,
      metadata: roleMetadata,
      roleRef: { apiGroup: RBAC_GROUP, kind, name: roleMetadata.name },
      subjects,
    },
  ];

  checkCaSecretIsSeparate(options);
  const ca = caSecretRefOf(options);
  const caRules = ca ? rulesForNamed('Secret', [ca], ['get']) : [];
  const isCaElsewhere = ca !== undefined && ca.namespace !== namespace;
  // Accounts in many namespaces may read one CA, so their roles need the same unique name as the ClusterRole.
  const caRoleMetadata = { ...metadata, name: clusterRoleName, namespace: ca?.namespace };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata, automountServiceAccountToken: false },
    ...roleWithBinding('Role', metadata, [...roleRules(options), ...(isCaElsewhere ? [] : caRules)]),
    ...(isCaElsewhere ? roleWithBinding('Role', caRoleMetadata, caRules) : []),
    ...roleWithBinding('ClusterRole', { ...clusterScopedMetadata, name: clusterRoleName }, clusterRoleRules(options)),
  ];
}

function roleRules(options: Options): V1PolicyRule[] {
  const { restart, owner, interval } = options;
  const secretVerbs = interval ? ['get', 'update', 'watch'] : ['get', 'update'];
  const rules: V1PolicyRule[] = [
    { apiGroups: [''], resources: ['secrets'], resourceNames: [secretRefOf(options).name], verbs: secretVerbs },
    // RBAC cannot limit `create` by name.
    { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
    ...WORKLOAD_KINDS.flatMap((kind) => rulesForNamed(kind, restart, ['get', 'patch'])),
  ];
  if (owner) rules.push(...rulesForNamed(owner.kind, [owner], ['get']));
  if (selectsTargets(options)) rules.push(...ENDPOINT_RULES);
  // The name of cert-manager's Certificate is in an annotation of the Secret, so it is not known until the Job runs.
  if (options.adopt) rules.push({ ...resourceOf('Certificate'), verbs: ['get'] });
  if (interval) rules.push({ ...resourceOf('Event'), verbs: ['create', 'patch'] });
  return rules;
}

function clusterRoleRules(options: Options): V1PolicyRule[] {
  const { named, crdGroups } = selectionOf(options);
  const writeVerb = options.patchMode ?? 'update';
  const rules = TARGET_KINDS.flatMap((kind) => rulesForNamed(kind, named, ['get', writeVerb]));
  // The names of an API group's CRDs are not known until the Job runs, so this rule has no resourceNames.
  if (crdGroups.length > 0) rules.push({ ...resourceOf('CustomResourceDefinition'), verbs: [writeVerb] });
  // The lists let a run find a target that uses its Secret, but that its flags do not select.
  for (const kind of TARGET_KINDS) {
    const isSelected =
      named.some((ref) => ref.kind === kind) || (kind === 'CustomResourceDefinition' && crdGroups.length > 0);
    rules.push({ ...resourceOf(kind), verbs: options.interval && isSelected ? ['list', 'watch'] : ['list'] });
  }
  return rules;
}

/** Returns a rule limited to the objects of this kind in `refs`, or no rule if there are none. */
function rulesForNamed(kind: Kind, refs: readonly ObjectRef[], verbs: string[]): V1PolicyRule[] {
  const resourceNames = refs.filter((ref) => ref.kind === kind).map(({ name }) => name);
  return resourceNames.length > 0 ? [{ ...resourceOf(kind), resourceNames, verbs }] : [];
}

function resourceOf(kind: Kind): Pick<V1PolicyRule, 'apiGroups' | 'resources'> {
  return { apiGroups: [KINDS[kind].group], resources: [KINDS[kind].resource] };
}
