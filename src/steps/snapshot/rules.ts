// The changes that fail a call snapshot whatever the size of the prompts: models, settings, order and streams.

import { type CostSettings, compareSettings, RELOADING_SETTINGS } from '../../protocol/costs/settings.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import type { CallSummary, InputSummary, StepSummary, StepUsage } from '../../result/call-summary.ts'
import { formatShort } from '../../result/format.ts'
import { groupBy } from '../../support/group-by.ts'
import {
  compareFirstByte,
  compareOrder,
  mapAwaited,
  type StepChange,
  type StepPairs,
  WHOLE_RUN,
} from '../step-order.ts'
import type { PriceOf } from './totals.ts'

/** `topic` is equal for the same change on different inputs, where its text may have other numbers. */
type InputChange = StepChange & { topic?: string }

/** A step with what it requests for one input. */
export type UsedStep = StepSummary & StepUsage

/** One input before and after a change, with its steps by name. */
export interface InputPair {
  was: InputSummary
  now: InputSummary
  wasSteps: Map<string, UsedStep>
  nowSteps: Map<string, UsedStep>
  /** It ran live, and too few times to be judged alone. */
  isPooled: boolean
}

type Change = Omit<InputChange, 'step'>

/** How many steps are tried as the source of moved calls. That keeps time linear. */
const MAX_SOURCES = 8

const listIf = (condition: unknown, text: string, worse: boolean, topic?: string): Change[] =>
  condition ? [{ text, worse, topic }] : []

function compareModels(was: StepSummary, now: StepSummary, priceOf: PriceOf): Change[] {
  if (was.model && now.model ? isSameModel(was.model, now.model) : was.model === now.model) return []
  const text = `model ${was.model ?? 'none'} → ${now.model ?? 'none'}`
  const [before, after] = [priceOf(was), priceOf(now)]
  if (!before || !after)
    return [{ text: `${text}, and ${(after ? was : now).model ?? 'it'} has no price to compare`, worse: true }]
  const billed = now.kind === 'generation' ? (['input', 'output'] as const) : (['input'] as const)
  const sides = billed.map((side) => ({ side, from: before[side] ?? 0, to: after[side] ?? 0 }))
  const prices = sides.map(({ side, from, to }) => `${side} $${formatShort(from)} → $${formatShort(to)}`)
  return [{ text: `${text} (${prices.join(', ')} per million tokens)`, worse: sides.some(({ from, to }) => to > from) }]
}

const listSettingChanges = (was: StepSummary, now: StepSummary, before: CostSettings, after: CostSettings): Change[] =>
  compareSettings(before, after, { before: was.model, after: now.model }).map(({ name, text, direction }) => ({
    text: direction === 'unknown' ? `${text}, whose effect on cost is not known` : text,
    worse: direction === 'worse',
    topic: name,
  }))

function readCheapest({ settings, cheapestSettings }: StepUsage): CostSettings {
  const entries = Object.entries({ ...settings, ...cheapestSettings })
  return Object.fromEntries(entries.flatMap(([name, value]) => (value === null ? [] : [[name, value]])))
}

function compareStepSettings(was: UsedStep, now: UsedStep, isPooled: boolean): Change[] {
  const dearest = listSettingChanges(was, now, was.settings, now.settings)
  // With fewer calls, the cheap ones may simply have gone.
  if (isPooled || now.calls.min < was.calls.max) return dearest
  const cheapest = listSettingChanges(was, now, readCheapest(was), readCheapest(now))
    .filter(({ topic, worse }) => worse && !dearest.some((one) => one.worse && one.topic === topic))
    .map((change) => ({ ...change, text: `${change.text}, in some of its calls` }))
  return [...dearest, ...cheapest]
}

function compareAborts({ aborted: was }: StepUsage, { aborted: now }: StepUsage): Change[] {
  if (was === false) return listIf(now, 'is now aborted before its end', false)
  if (!was || now) return []
  return now === false
    ? [{ text: 'is no longer aborted, so the model generates to the end', worse: true }]
    : [{ text: 'the abort of its stream was not judged: the answer was replayed, or came too quickly', worse: false }]
}

function compareRetries({ retries: was }: StepUsage, { retries: now }: StepUsage): Change[] {
  const worse = now.min > was.max
  const [from, to] = worse ? [was.max, now.min] : [was.min, now.max]
  return listIf(worse || to < from, `attempts that are retried ${from} → ${to}`, worse, 'retries')
}

/** Calls of one step that started together. Speed could spread them out only if they follow separate branches. */
function compareAtOnce(was: UsedStep, now: UsedStep, hasSameStart: () => boolean): Change[] {
  const expected = was.atOnce - Math.max(0, was.calls.max - now.calls.min)
  const actual = now.mostInFlight ?? now.atOnce
  const isSpreadOut = actual < expected && !now.background && hasSameStart()
  return listIf(
    isSpreadOut,
    `its calls now run ${actual} at a time, where ${was.atOnce} ran in parallel`,
    true,
    'at once',
  )
}

/** When calls move from one step to another, the two are compared as one step. Any source that was as dear will do. */
function compareMovedCalls({ wasSteps, nowSteps }: InputPair, priceOf: PriceOf): InputChange[] {
  const listLarger = (steps: Map<string, UsedStep>, others: Map<string, UsedStep>) =>
    [...steps.values()].filter(({ step, calls }) => calls.min > (others.get(step)?.calls.max ?? 0))
  const lost = groupBy(listLarger(wasSteps, nowSteps).reverse(), ({ kind }) => kind)
  return listLarger(nowSteps, wasSteps).flatMap((now) => {
    const sources: UsedStep[] = lost.get(now.kind) ?? []
    const options = sources.slice(-MAX_SOURCES).map((was) => {
      const changes = [...compareModels(was, now, priceOf), ...listSettingChanges(was, now, was.settings, now.settings)]
      return { was, harms: changes.filter(({ worse }) => worse) }
    })
    const chosen = options.findLast(({ harms }) => harms.length === 0) ?? options.at(-1)
    if (!chosen) return []
    if (sources.length > 1) sources.splice(sources.lastIndexOf(chosen.was), 1)
    return chosen.harms.map(({ text }) => ({
      step: now.step,
      text: `takes calls from ${chosen.was.step}: ${text}`,
      worse: true,
    }))
  })
}

function compareStreams({ was, now }: InputPair): InputChange[] {
  const streams = ({ usage }: InputSummary) => Object.values(usage).some(({ streamed }) => streamed)
  // An answer that was too quick to time was still a stream, and cannot be one if no call streams any more.
  const wasStream = was.streamsThrough ?? (streams(was) && !streams(now) ? true : null)
  if (wasStream === null && now.streamsThrough)
    return [{ step: WHOLE_RUN, text: 'its answer streams, which the snapshot does not check yet', worse: false }]
  return compareFirstByte(wasStream, now.streamsThrough).map((change) => ({ step: WHOLE_RUN, ...change }))
}

/** Why a snapshot of these inputs would not notice an answer that stops streaming, if it would not. */
export function explainUncheckedStream(inputs: InputSummary[]): string | undefined {
  const endsInStream = ({ usage }: InputSummary) => {
    const foreground = Object.entries(usage).filter(([, { background }]) => !background)
    const awaited = new Set(foreground.flatMap(([, { waitsFor }]) => waitsFor))
    return foreground.some(([step, { streamed }]) => streamed && !awaited.has(step))
  }
  if (inputs.some(({ streamsThrough }) => streamsThrough)) return undefined
  if (inputs.some(({ streamsThrough }) => streamsThrough === null))
    return 'the returned stream was left unread (pass consume: true), or the answer came all at once (use fake: true)'
  return inputs.some(endsInStream)
    ? 'the model streams its answer, but the function passes none of it on before its end. If the app streams, return its Response or stream, and not the result of a client that buffers, such as supertest'
    : undefined
}

export function compareInput(pair: InputPair, priceOf: PriceOf): InputChange[] {
  const { wasSteps, nowSteps, isPooled } = pair
  const kept = [...nowSteps.values()].flatMap((now): StepPairs<UsedStep> => {
    const was = wasSteps.get(now.step)
    return was ? [[was, now]] : []
  })
  const [before, after] = [[...wasSteps.values()], [...nowSteps.values()]]
  const awaited = mapAwaited(after)
  const ofSteps = kept.flatMap(([was, now]) => {
    const hasSameStart = () => was.waitsFor.every((step) => !nowSteps.has(step) || awaited.get(now.step)?.has(step))
    return [
      ...compareModels(was, now, priceOf),
      ...compareStepSettings(was, now, isPooled),
      ...compareRetries(was, now),
      ...compareAtOnce(was, now, hasSameStart),
      ...compareAborts(was, now),
      ...listIf(was.streamed !== now.streamed, now.streamed ? 'is now streamed' : 'is no longer streamed', false),
      ...listIf(was.background && !now.background, 'is no longer a background call: the run waits for it', false),
    ].map((change) => ({ step: now.step, ...change }))
  })
  // Nobody waits for a background call, so its place in the order does not matter.
  const order = compareOrder(kept, before, after).filter(({ step }) => !nowSteps.get(step)?.background)
  return [
    ...ofSteps,
    ...order.map((change) => ({ ...change, topic: 'order' })),
    ...(isPooled ? [] : compareMovedCalls(pair, priceOf)),
    ...compareStreams(pair),
  ]
}

function compareConnections({ reusesConnection: was }: StepSummary, { reusesConnection: now }: StepSummary): Change[] {
  if (was !== 'mostly') return []
  return [
    ...listIf(now === 'never', 'now opens a new connection for every call', true),
    ...listIf(now === null, 'its reuse of connections was not judged: that needs 3 runs on a server', false),
  ]
}

/** For each model and each setting that reloads it, the values that its calls give that setting. */
function listLoadSettings({ steps, inputs }: CallSummary): Map<string, Map<unknown, string>> {
  const models = new Map(steps.filter(({ provider }) => provider === 'ollama').map(({ step, model }) => [step, model]))
  const found = new Map<string, Map<unknown, string>>()
  for (const [step, used] of inputs.flatMap(({ usage }) => Object.entries(usage)).filter(([step]) => models.has(step)))
    for (const name of RELOADING_SETTINGS) {
      const key = `${name} now differs between the calls to ${models.get(step)}`
      const values = found.get(key) ?? new Map<unknown, string>()
      found.set(key, values.set(used.settings[name], step).set(readCheapest(used)[name], step))
    }
  return found
}

/** The changes that show only over all the inputs together. */
export function compareAcrossInputs(before: CallSummary, after: CallSummary): StepChange[] {
  const oldSteps = new Map(before.steps.map((step) => [step.step, step]))
  const ofSteps = after.steps.flatMap((now) => {
    const was = oldSteps.get(now.step)
    const changes = was
      ? [...listSettingChanges(was, now, was.cacheRouting, now.cacheRouting), ...compareConnections(was, now)]
      : []
    return changes.map(({ text, worse }) => ({ step: now.step, text, worse }))
  })
  const oldValues = listLoadSettings(before)
  const reloads = [...listLoadSettings(after)].flatMap(([what, values]) => {
    const old = oldValues.get(what)
    if (values.size < 2 || (old?.size ?? 0) > 1) return []
    const [, step = WHOLE_RUN] = [...values].find(([value]) => !old?.has(value)) ?? []
    const shown = [...values.keys()].slice(0, 3).map((value) => value ?? 'unset')
    return { step, text: `${what} (${shown.join(', ')}), and each change reloads the model`, worse: true }
  })
  return [...ofSteps, ...reloads]
}
