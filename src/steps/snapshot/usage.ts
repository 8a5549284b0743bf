// Reduces a step's calls to the figures of a call summary.

import { type CacheMatch, explainCacheMiss, splitTokens } from '../../protocol/costs/prompt-cache.ts'
import type { PromptLayout } from '../../protocol/costs/read-prompt.ts'
import { type CostSettings, compareSettings, dearestSettings, STEADY_SETTINGS } from '../../protocol/costs/settings.ts'
import { AMOUNTS, type Amount, type PROMPT_PARTS, type StepSummary, type StepUsage } from '../../result/call-summary.ts'
import { type Extent, measureExtent } from '../../stats/extent.ts'
import { sum } from '../../stats/summary.ts'
import type { RequestedCall } from '../requested-call.ts'
import { type CallOrder, groupParallel, startTogether } from '../step-order.ts'

/** What is kept of a call once its text is gone. */
export interface CountedCall extends Omit<RequestedCall, 'request' | 'parts' | 'answer'> {
  tokens: Record<(typeof PROMPT_PARTS)[number], number>
  settings: CostSettings
  layout: PromptLayout
  /** What it can reuse from earlier calls of its run. */
  own: CacheMatch
}

export interface StepInRun {
  calls: CountedCall[]
  retries: number
}

/** A client opens a new connection now and then, so fewer runs than this do not show that it never reuses one. */
const MIN_RUNS_FOR_CONNECTIONS = 3

const countValues = (calls: CountedCall[], name: string) => new Set(calls.map(({ settings }) => settings[name])).size

const listSettingNames = (calls: CountedCall[]) =>
  [...new Set(calls.flatMap(({ settings }) => Object.keys(settings)))].sort()

function judgeConnections(runs: StepInRun[]): StepSummary['reusesConnection'] {
  const known = runs.filter(({ calls }) => calls.some((call) => call.reusedConnection !== undefined))
  const reusing = known.filter(({ calls }) => calls.some((call) => call.reusedConnection)).length
  // Aborting a stream closes its connection, and saves more than a new one costs.
  const aborts = runs.some(({ calls }) => calls.some(({ aborted }) => aborted))
  // A connection that an earlier test left open makes the first run unknown, but later runs can still show reuse.
  if (aborts || (reusing > 1 ? runs : known).length < MIN_RUNS_FOR_CONNECTIONS) return null
  return reusing > known.length / 2 ? 'mostly' : reusing > 0 ? 'sometimes' : 'never'
}

/** `varying` names the settings that are known only by a hash, and whose hash changes, such as a request id. */
export function summariseAcrossInputs(runs: StepInRun[]) {
  const calls = runs.flatMap((run) => run.calls)
  const names = listSettingNames(calls)
  const steadiness = (name: string) =>
    runs.some((run) => countValues(run.calls, name) > 1)
      ? 'varies by call'
      : countValues(calls, name) > 1
        ? 'varies by run'
        : 'constant'
  const isHashed = (name: string) => calls.some(({ settings }) => String(settings[name]).startsWith('sha256:'))
  return {
    cacheRouting: Object.fromEntries(
      names.filter((name) => STEADY_SETTINGS.includes(name)).map((name) => [name, steadiness(name)]),
    ),
    reusesConnection: judgeConnections(runs),
    varying: names.filter((name) => isHashed(name) && countValues(calls, name) > 1),
  }
}

function summariseSettings(calls: CountedCall[], model: string | null, varying: string[]) {
  const all = calls.map(({ settings }) => {
    const judged = Object.entries(settings).filter(([name]) => !STEADY_SETTINGS.includes(name))
    return Object.fromEntries(judged.map(([name, value]) => [name, varying.includes(name) ? 'varies' : value]))
  })
  const settings = dearestSettings(all, model)
  const cheapestSettings: StepUsage['cheapestSettings'] = {}
  for (const name of new Set(all.flatMap(Object.keys))) {
    const only = (value: CostSettings[string] | undefined): CostSettings =>
      value === undefined ? {} : { [name]: value }
    const others = [...new Set(all.map((one) => one[name]))].filter((value) => value !== settings[name]).sort()
    if (others.length === 0) continue
    const cheapest = others.reduce((a, b) =>
      compareSettings(only(a), only(b), { before: model, after: model })[0]?.direction === 'better' ? b : a,
    )
    cheapestSettings[name] = cheapest ?? null
  }
  return { settings, cheapestSettings }
}

const countStartedTogether = (calls: CallOrder[]) =>
  groupParallel(calls, (a, b) => startTogether(a, b, [])).reduce((most, { length }) => Math.max(most, length), 0)

function countMostInFlight(calls: CallOrder[]): number {
  const ends = calls.map(({ span }) => span[1]).sort((a, b) => a - b)
  let ended = 0
  return calls.reduce((most, { span: [startMs] }, i) => {
    while (ended < i && (ends[ended] as number) <= startMs) ended++
    return Math.max(most, i + 1 - ended)
  }, 0)
}

function measureRun({ calls, retries }: StepInRun, shared: CacheMatch): Record<Amount, number> {
  const amounts = calls.map(({ tokens, layout, own }) => {
    const { read, written, writtenLong, uncached } = splitTokens(layout, { own, shared })
    const cache = { cacheReadTokens: read, cacheWriteTokens: written - writtenLong, longCacheWriteTokens: writtenLong }
    return { calls: 1, retries: 0, ...tokens, ...cache, uncachedTokens: uncached }
  })
  const totals = Object.fromEntries(AMOUNTS.map((amount) => [amount, sum(amounts.map((one) => one[amount]))]))
  return { ...(totals as Record<Amount, number>), retries }
}

/** Explains the call with the most tokens that are not read. A break within a run says more than a first call's miss. */
function explainUncached(calls: CountedCall[], shared: CacheMatch): string | null {
  const unread = ({ layout, own }: CountedCall) => layout.tokens - splitTokens(layout, { own, shared }).read
  const broken = calls.filter(({ own }) => own.difference)
  const worst = (broken.length > 0 ? broken : calls).reduce((a, b) => (unread(b) > unread(a) ? b : a))
  return worst.kind === 'generation' && unread(worst) > 0
    ? (explainCacheMiss(worst.layout, { own: worst.own, shared }) ?? null)
    : null
}

interface UsageContext {
  /** All the input's runs, including those without this step. */
  runs: number
  model: string | null
  shared: CacheMatch
  varying: string[]
}

export function summariseUsage(
  ofStep: StepInRun[],
  { runs, model, shared, varying }: UsageContext,
): Omit<StepUsage, 'waitsFor' | 'startsWith'> {
  const calls = ofStep.flatMap((run) => run.calls)
  const measured = ofStep.map((run) => measureRun(run, shared))
  const extent = (amount: Amount) => measureExtent(Array.from({ length: runs }, (_, i) => measured[i]?.[amount] ?? 0))
  const aborts = calls.map(({ aborted }) => aborted)
  return {
    ...(Object.fromEntries(AMOUNTS.map((amount) => [amount, extent(amount)])) as Record<Amount, Extent>),
    ...summariseSettings(calls, model, varying),
    uncachedBecause: explainUncached(calls, shared),
    streamed: calls.some(({ streamed }) => streamed),
    background: calls.every(({ background }) => background),
    aborted: aborts.includes(true) || (aborts.includes(undefined) ? null : false),
    atOnce: Math.min(...ofStep.map((run) => countStartedTogether(run.calls))),
    mostInFlight: Math.max(...ofStep.map((run) => countMostInFlight(run.calls))),
  }
}
