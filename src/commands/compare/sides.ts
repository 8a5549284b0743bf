import type { AppFunction } from '../../app/invoke.ts'
import { functionEntries, makeObservePlan } from '../../app/plan.ts'
import { pickSecrets } from '../../protocol/privacy/secrets.ts'
import { takeFingerprint } from '../../protocol/prompt/fingerprint.ts'
import { makePlan, type Plan, pickRequest, planEndpoint } from '../../request/plan.ts'
import type { Comparison } from '../../result/comparison.ts'
import type { RevisionSettings } from '../../revision/options.ts'
import type { SidePlan } from '../../revision/serve.ts'
import { pickSnapshot, readSnapshot, SNAPSHOT_OPTIONS, writeSnapshot } from '../../store/snapshot.ts'
import { fail } from '../../support/errors.ts'
import { asObject, canonical, deepMerge, type JsonObject } from '../../support/json.ts'
import { plain } from '../../support/text.ts'
import type { TestScope } from '../../test-scope/scope.ts'
import { updateMode } from '../../test-scope/update-mode.ts'
import { type CompareSettings, merged, type SideOptions } from './options.ts'

interface Sides {
  base: SidePlan
  head: SidePlan
  changed: string[]
  snapshot: Comparison['snapshot']
}

/** These options together choose the server and model, so changing several of them counts as one change. */
const TARGET = ['provider', 'url', 'apiKey', 'headers', 'proxy', 'tls', 'model']

export function changedOptions(base: Plan, head: Plan): string[] {
  const listFields = (plan: Plan): JsonObject => ({
    ...takeFingerprint({ ...pickRequest(plan), body: plan.body ?? {}, prompt: plan.prompt, messages: plan.messages }),
    url: planEndpoint(plan).address,
    workload: canonical(plan.workload),
    apiKey: plan.apiKey,
    proxy: planEndpoint(plan).connectionOptions.proxy?.origin,
    tls: canonical(plan.tls),
    headers: canonical(plan.headers),
  })
  const [before, after] = [listFields(base), listFields(head)]
  const fields = Object.keys({ ...before, ...after }).filter((field) => before[field] !== after[field])
  return [...new Set(fields.map((field) => field.replace(/^(messages)\[.*|^(body\.options)$/, '$1$2')))]
}

function countChanges(changed: string[], given: JsonObject[]): number {
  // Ignore differences that come only from the providers' defaults.
  const chosen = changed.filter(
    (option) => !['temperature', 'seed'].includes(option) || given.some((side) => option in side),
  )
  return new Set(
    chosen.map((option) =>
      TARGET.includes(option) ? 'target' : /^(messages|workload)$/.test(option) ? 'prompt' : option,
    ),
  ).size
}

const ADDRESS = ['url', 'apiKey', 'headers', 'proxy', 'tls']

/**
 * The options that the base takes from the current test, because a request snapshot does not store them. The head's
 * overrides of the mode, cache or address are not inherited, so they count as changes.
 */
function chooseAccess(shared: JsonObject, side: SideOptions): JsonObject {
  const goesElsewhere = shared.url !== undefined && side.url !== undefined && side.url !== shared.url
  const headsOwn = ['mode', 'promptCache', ...(goesElsewhere ? ADDRESS : [])]
  const options = { ...merged(shared, side), ...Object.fromEntries(headsOwn.map((option) => [option, shared[option]])) }
  return Object.fromEntries(Object.entries(options).filter(([option]) => !SNAPSHOT_OPTIONS.includes(option)))
}

function againstSnapshot(path: string, shared: JsonObject, side: SideOptions, scope: TestScope | undefined): Sides {
  const head = makePlan(merged(shared, side), 'compare()')
  if (head.workload) fail('compare(): a snapshot holds one request, and no "workload". Race against { ref } instead.')
  const stored = readSnapshot(path)
  const mode = updateMode(scope?.identity.updateMode(), false)
  const unraced = (state: 'written' | 'updated' | 'identical'): Sides => {
    if (state !== 'identical') writeSnapshot(path, pickSnapshot(head))
    return { base: { plan: head }, head: { plan: head }, changed: [], snapshot: { path, state } }
  }
  if (!stored) {
    if (mode !== 'none') return unraced('written')
    return fail(
      `There is no request snapshot at ${plain(path)}, and none is written in CI. Run the test locally, and commit that file.`,
    )
  }

  // A request snapshot stores no secrets, so the base uses the head's.
  const body = (stored.body ?? head.body) && deepMerge(asObject(stored.body), pickSecrets(head.body ?? {}))
  const base = makePlan({ ...chooseAccess(shared, side), ...stored, body }, plain(path))
  const isSameRequest = canonical(pickSnapshot(base)) === canonical(pickSnapshot(head))
  const changed = changedOptions(base, head)
  if (isSameRequest && changed.length === 0) return unraced('identical')
  if (mode === 'all' && !isSameRequest) return unraced('updated')
  if (base.provider !== head.provider && !head.url) {
    fail(
      `${plain(path)} is a request to ${base.provider}, and a snapshot never supplies an address. Compare the two providers as explicit sides, then accept the change with -u or INFERENCE_BUDGET_UPDATE=1.`,
    )
  }
  return { base: { plan: base }, head: { plan: head }, changed, snapshot: { path, state: 'raced' } }
}

/** The options of the sides: `all` for a function, and `shared` for a request. */
function splitOptions(settings: CompareSettings) {
  const { base, head, metrics, tolerance, maxPairs, maxTimeMs, severalChanges, ...all } = settings
  const shared = Object.fromEntries(Object.entries(all).filter(([option]) => !(option in functionEntries)))
  return { all, shared }
}

const refuseCold = ({ mode }: CompareSettings) =>
  mode === 'cold' && fail(`compare(): a function's calls cannot be made cold. Leave out "mode".`)

/** Plans the head of a revision comparison. Unlike in `planSides`, a function's prompt cache is allowed by default. */
export function planHead(settings: CompareSettings): SidePlan {
  const { head = {} } = settings
  const { all, shared } = splitOptions(settings)
  if (typeof head !== 'function') return { plan: makePlan(merged(shared, head), 'compare()') }
  refuseCold(settings)
  return { fn: head, plan: makeObservePlan(all) }
}

/** Plans both sides and lists how they differ. Also writes the request snapshot if it is missing or being updated. */
export function planSides(settings: CompareSettings, scope: TestScope | undefined): Sides {
  const { head = {}, severalChanges } = settings
  const base = settings.base as Exclude<CompareSettings['base'], RevisionSettings>
  const { all, shared } = splitOptions(settings)
  if (typeof base !== 'function' && 'snapshot' in base) {
    if (typeof head === 'function')
      return fail('compare(): a snapshot holds a request, so "head" cannot be a function.')
    return againstSnapshot(base.snapshot, shared, head, scope)
  }
  if (typeof base === 'function' || typeof head === 'function') {
    refuseCold(settings)
    const planSide = (side: SideOptions | AppFunction): SidePlan =>
      typeof side === 'function'
        ? { fn: side, plan: makeObservePlan({ promptCache: 'miss', ...all, sharesModel: typeof base !== typeof head }) }
        : { plan: makePlan(merged(shared, side), 'compare()') }
    return { base: planSide(base), head: planSide(head), changed: base === head ? [] : ['function'], snapshot: null }
  }

  const given = [merged(shared, base), merged(shared, head)]
  const [before, after] = given.map((options) => makePlan(options, 'compare()')) as [Plan, Plan]
  const changed = changedOptions(before, after)
  if (countChanges(changed, given) > 1 && !severalChanges) {
    fail(
      `compare(): the sides differ in ${plain(changed.join(', '))}, so a change could not be traced to one cause. Change one at a time, or pass severalChanges: true.`,
    )
  }
  return { base: { plan: before }, head: { plan: after }, changed, snapshot: null }
}
