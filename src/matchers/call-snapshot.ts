import { sep } from 'node:path'
import * as v from 'valibot'
import type { CallSummary } from '../result/call-summary.ts'
import { findPrice } from '../result/metrics/cost.ts'
import { PRICE_LIST_DATE } from '../result/metrics/price-list.ts'
import type { CallShape } from '../result/shape.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { listShapeChanges } from '../steps/shape-changes.ts'
import { compareSummaries, DEFAULT_MIN_TOKENS, listInputs, MIN_LIVE_RUNS } from '../steps/snapshot/compare.ts'
import { formatTokens } from '../steps/snapshot/explain-size.ts'
import { addNewInputs, keepStoredConnections, keepStoredNames } from '../steps/snapshot/names.ts'
import { explainUncheckedStream } from '../steps/snapshot/rules.ts'
import { meanTotals, pricesOrList, withoutCacheHits } from '../steps/snapshot/totals.ts'
import { type StepChange, WHOLE_RUN } from '../steps/step-order.ts'
import {
  type CallSnapshotKey,
  isSummary,
  mendCallSnapshots,
  readCallSnapshots,
  writeCallSnapshot,
} from '../store/call-snapshot.ts'
import type { Fraction } from '../support/quantities.ts'
import { count, plain, quote } from '../support/text.ts'
import { amount, optionalEntries, strict, text, validate } from '../support/validate.ts'
import { ACCEPT, type Finding, unusable } from '../verdict/budgets/finding.ts'
import { shapeShortfall } from '../verdict/budgets/shortfall.ts'
import { DEFAULT_TOLERANCE, tolerance } from '../verdict/comparisons/rule.ts'
import type { MatcherContext } from './define.ts'
import { defineStored, locateEntry, readUpdateMode } from './stored.ts'

/** Options of `toMatchCallSnapshot`. */
export interface CallSnapshotOptions {
  /** The path of the call snapshot file. @default `__calls__/<test file>.json`, beside the test */
  file?: string
  /** The name of the entry in the call snapshot file. @default the test's name */
  name?: string
  /** How much a run's prompt tokens, and their cost, may grow. @default '5%' */
  tolerance?: Fraction
  /** Growth of up to this many tokens, or of up to their cost, passes even if it exceeds `tolerance`. @default 50 */
  minTokens?: number
}

const NAME = 'toMatchCallSnapshot'

/** Changes beyond this many are counted but not listed. So many are easier to read in the snapshot file's diff. */
const MAX_LISTED_CHANGES = 20

const SERVERS = { real: 'a real server', fake: 'a fake server' }

const schema = strict({
  ...optionalEntries({ file: text, name: text }),
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  minTokens: v.optional(amount, DEFAULT_MIN_TOKENS),
})

/** A path inside the working directory is shown relative to it. */
const showPath = (path: string) =>
  plain(path.startsWith(process.cwd() + sep) ? path.slice(process.cwd().length + 1) : path)

function listItems(changes: StepChange[]): NonNullable<Finding['items']> {
  const items = changes.map(({ step, text }) => ({ label: plain(step), text: plain(text) }))
  const more = { label: 'and', text: count(items.length - MAX_LISTED_CHANGES, 'more change') }
  return items.length > MAX_LISTED_CHANGES ? [...items.slice(0, MAX_LISTED_CHANGES), more] : items
}

/** One use of the matcher. */
interface MatcherUse extends v.InferOutput<typeof schema> {
  path: string
  key: CallSnapshotKey
  mode: ReturnType<typeof readUpdateMode>
  shape: CallShape
  isLive: boolean
  isReplay: boolean
}

const notice = (text: string, changes: StepChange[] = []): Finding => ({
  state: 'notice',
  text,
  ...(changes.length > 0 && { items: listItems(changes) }),
})

function judge(
  changes: StepChange[],
  { path }: MatcherUse,
  texts: { pass: string; fail?: string; notes?: string[] },
): Finding[] {
  const [worse, lighter] = [changes.filter((change) => change.worse), changes.filter((change) => !change.worse)]
  const detail = [
    ...(texts.notes ?? []),
    `If this is intended, accept it ${ACCEPT}, and commit ${showPath(path)}.`,
  ].join('\n')
  const verdict: Finding =
    worse.length > 0
      ? { state: 'fail', text: texts.fail ?? 'the calls have grown', items: listItems(worse), detail }
      : { state: 'pass', text: texts.pass }
  return lighter.length > 0
    ? [verdict, notice(`other changes, which pass; write them to the snapshot ${ACCEPT}`, lighter)]
    : [verdict]
}

function noticeUncheckedStream({ summary }: CallShape): Finding[] {
  const reason = summary && explainUncheckedStream(summary.inputs)
  return reason ? [notice(`streaming is not checked: ${reason}`)] : []
}

/** A result from an earlier release has no summary, and is written in format 1. */
async function write(
  { path, key, shape }: MatcherUse,
  done: string,
  changes: StepChange[],
  summary = shape.summary,
): Promise<Finding> {
  await writeCallSnapshot(path, key, summary ?? shape)
  const text = 'has only one input. More "inputs" would show more of what the prompt cache can reuse'
  const limits = summary?.inputs.length === 1 ? [{ step: WHOLE_RUN, text, worse: false }] : []
  return notice(`call snapshot ${done}: commit ${showPath(path)}`, [...changes, ...limits])
}

async function judgeFormat1(stored: CallShape, attempt: MatcherUse): Promise<Finding[]> {
  const { shape, mode, tolerance } = attempt
  const changes = listShapeChanges(stored, shape, tolerance)
  if (mode === 'all' && (shape.summary || changes.length > 0)) return [await write(attempt, 'updated', changes)]
  const upgrade = `this call snapshot has format 1; update it ${ACCEPT} to judge the prompt cache, settings, background calls, newly supported APIs and each input`
  const findings = judge(changes, attempt, { pass: `the calls have not grown (${count(shape.steps.length, 'step')})` })
  return shape.summary ? [...findings, notice(upgrade)] : findings
}

function describePrices({ steps }: CallSummary, { prices }: CallShape): string {
  const own = steps.filter(({ model }) => findPrice(prices, model)).length
  const sources = [own > 0 && 'the given prices', own < steps.length && `list prices of ${PRICE_LIST_DATE}`]
  return `Prompt cost only, at ${sources.filter(Boolean).join(' and ')}.`
}

async function judgeSummary(stored: CallSummary, current: CallSummary, attempt: MatcherUse): Promise<Finding[]> {
  const { path, key, mode, shape, isReplay } = attempt
  const summary = isReplay ? keepStoredConnections(stored, current) : current
  const priceOf = pricesOrList(shape.prices)
  const { changes, harm, added, removed, pooled, lostCache } = compareSummaries(stored, summary, {
    ...attempt,
    priceOf,
  })
  const hasOtherInputs = added.length + removed.length > 0
  if (mode === 'all' && (changes.length > 0 || hasOtherInputs)) {
    const written = await write(attempt, 'updated', changes, keepStoredNames(stored, summary))
    return [harm ? { ...written, accepted: true, text: `${harm}; ${written.text}` } : written]
  }
  const newInputs = `${count(added.length, 'new input')} (${listInputs(added)})`
  const isAllNew = added.length === summary.inputs.length
  const varying = 'If an input holds a time or a random id, pass "inputId" or "normalize" to observe().'
  const missing = unusable(
    `the call snapshot in ${showPath(path)} lacks ${newInputs}`,
    `None is written in CI. Run the test locally, and commit that file. ${varying}`,
  )
  if (isAllNew && mode === 'none') return [missing]
  if (isAllNew)
    return [
      await write(attempt, 'written again, since every input is new', [
        { step: WHOLE_RUN, text: `nothing was compared. ${varying}`, worse: false },
      ]),
    ]

  const notes = [
    harm?.includes('$') && describePrices(summary, shape),
    lostCache && hasOtherInputs && 'The inputs have changed too, which changes the prefix that they all share.',
  ].filter((note) => typeof note === 'string')
  const pass = `the calls have not grown (≈ ${formatTokens(meanTotals(summary, priceOf).promptTokens)} prompt tokens a run)`
  const findings = judge(changes, attempt, { pass, fail: harm, notes })
  if (added.length > 0 && mode === 'none') findings.push(missing)
  else if (added.length > 0 && !harm) {
    await writeCallSnapshot(path, key, addNewInputs(stored, summary))
    findings.push(notice(`${newInputs} written to the call snapshot: commit ${showPath(path)}`))
  }
  if (removed.length > 0)
    findings.push(
      notice(`${count(removed.length, 'stored input')} did not run, and could not be judged; remove them ${ACCEPT}`),
    )
  if (pooled > 1)
    findings.push(
      notice(
        `${count(pooled, 'input')} were judged together: a live model's answers vary, so each needs ${MIN_LIVE_RUNS} runs to be judged alone`,
      ),
    )
  return findings
}

async function judgeEntry(stored: CallSummary | CallShape | undefined, attempt: MatcherUse): Promise<Finding[]> {
  if (!stored) return [await write(attempt, 'written', [])]
  if (!isSummary(stored)) return judgeFormat1(stored, attempt)
  if (attempt.shape.summary) return judgeSummary(stored, attempt.shape.summary, attempt)
  return [unusable('the calls cannot be judged: the result was saved by an earlier release', 'Measure the app again.')]
}

async function findCallChanges(
  context: MatcherContext,
  result: BenchmarkResult,
  options: CallSnapshotOptions = {},
): Promise<Finding[]> {
  const settings = validate(schema, options, NAME)
  const { path, name } = locateEntry(NAME, '__calls__', result, settings)
  const lacking = shapeShortfall(result)
  if (lacking) return [lacking]
  // `shapeShortfall` refuses a result that has no shape.
  const shape = { ...(result.shape as CallShape) }
  if (shape.summary && result.runs.some(({ cached }) => cached)) shape.summary = withoutCacheHits(shape.summary)

  const isFake = result.runs.some(({ timeline }) => timeline.some(({ fake }) => fake))
  const key: CallSnapshotKey = { name, server: isFake ? 'fake' : 'real' }
  const mode = readUpdateMode(context, false)
  const isReplay = result.conditions.source === 'replay'
  const attempt = { ...settings, path, key, mode, shape, isReplay, isLive: !isFake && !isReplay }
  const mended =
    mode === 'all' && (await mendCallSnapshots(path))
      ? [notice(`merge conflict resolved: commit ${showPath(path)}`)]
      : []
  const entries = readCallSnapshots(path).filter((entry) => entry.name === name)
  const stored = entries.find(({ server }) => server === key.server)
  if (!stored && mode === 'none') {
    const other = entries[0] ? ' Real and fake servers have separate entries, and only the other kind has one.' : ''
    const missing = `there is no call snapshot ${quote(name)} on ${SERVERS[key.server]} in ${showPath(path)}`
    return [unusable(missing, `None is written in CI. Run the test locally, and commit that file.${other}`)]
  }
  const findings = await judgeEntry(stored, attempt)
  const hasFailed = findings.some(({ state }) => state === 'fail')
  return [...findings, ...(hasFailed ? [] : noticeUncheckedStream(shape)), ...mended]
}

export const callSnapshotMatchers = {
  /** Compares the requests of an app's runs with a committed file, and fails if they have grown. Await it. */
  toMatchCallSnapshot: defineStored(NAME, findCallChanges),
}
