import type { CallKind } from '../protocol/dialect.ts'
import type { PromptParts } from '../protocol/prompt/prompt-text.ts'
import type { CallShape, Extent, StepShape } from '../result/shape.ts'
import { summarise } from '../stats/summary.ts'
import { shortHash } from '../support/json.ts'
import { CommonPrefix } from './common-prefix.ts'
import { type Sketch, sketch } from './sketch.ts'
import { type Ordered, StepOrder, startTogether } from './step-order.ts'

/** One call of a run, by what it asks for. */
export interface Asked extends Ordered {
  kind: CallKind
  model: string | null
  maxTokens: number | null
  streamed: boolean
  parts: PromptParts
}

/** Enough to pass every input of a large suite, and few enough to keep a long measurement small. */
const MOST_RUNS = 2000
const MARK = { words: 400, hashes: 8, digits: 4 }
/** Stands between the parts of a prompt, so that no word runs from one into the next. */
const BOUNDARY = '\0'

const countBytes = (text: string) => Buffer.byteLength(text)

function measureExtent(values: readonly number[]): Extent {
  const { min = 0, median = 0, max = 0 } = summarise(values) ?? {}
  return { min, median, max }
}

/** The lowest hashes of a sketch. An edit leaves most of them, and none can be read back. */
const makeMark = (pairs: Sketch): string =>
  [...new Set([...pairs].map((pair) => shortHash(pair).slice(0, MARK.digits)))].sort().slice(0, MARK.hashes).join(' ')

class StepTally {
  #calls: (Omit<Asked, 'parts'> & { bytes: number[] })[] = []
  #perRun: { calls: number; atOnce: number }[] = []
  #prefix = new CommonPrefix()
  #sharedPairs: Sketch | undefined
  #lastInstructions: string | undefined

  #learnInstructions([system, tools, messages]: PromptParts): void {
    const instructions = system + tools || messages
    if (instructions === this.#lastInstructions) return
    this.#lastInstructions = instructions
    const pairs = sketch(instructions, MARK.words)
    this.#sharedPairs = new Set([...(this.#sharedPairs ?? pairs)].filter((pair) => pairs.has(pair)))
  }

  /** Its calls in one run. */
  add(calls: readonly Asked[], now: Date): void {
    for (const { parts, ...call } of calls) {
      this.#calls.push({ ...call, bytes: parts.map(countBytes) })
      this.#learnInstructions(parts)
      if (call.kind === 'generation') this.#prefix.add(parts.join(BOUNDARY), now)
    }
    const [first] = calls
    const atOnce = calls.filter((call) => call === first || (first && startTogether(first, call, [first]))).length
    this.#perRun.push({ calls: calls.length, atOnce })
  }

  shape(runs: number): Omit<StepShape, 'step' | 'waitsFor' | 'startsWith'> {
    const calls = this.#calls
    const caps = calls.flatMap(({ maxTokens }) => maxTokens ?? [])
    const size = (part: number) => measureExtent(calls.map(({ bytes }) => bytes[part] ?? 0))
    const prefix = this.#prefix.text
    return {
      kind: calls[0]?.kind ?? 'generation',
      models: [...new Set(calls.flatMap(({ model }) => model ?? []))].sort(),
      mark: makeMark(this.#sharedPairs ?? new Set()),
      calls: measureExtent(Array.from({ length: runs }, (_, i) => this.#perRun[i]?.calls ?? 0)),
      atOnce: measureExtent(this.#perRun.map(({ atOnce }) => atOnce)),
      maxTokens: caps.length === calls.length ? measureExtent(caps) : null,
      streamed: calls.some(({ streamed }) => streamed),
      systemBytes: size(0),
      toolBytes: size(1),
      messageBytes: size(2),
      prefixBytes: prefix === null ? null : countBytes(prefix.replaceAll(BOUNDARY, '')),
    }
  }
}

/** Gathers the shape of an app's calls, run by run. */
export class ShapeBuilder {
  #steps = new Map<string, StepTally>()
  #order = new StepOrder()
  #runs: { calls: number; streamsThrough: boolean | null }[] = []

  /** A run that did not fail, with its calls in the order in which they began. `now` is the time as the app sees it. */
  add(calls: readonly Asked[], streamsThrough: boolean | null, now: Date): void {
    if (this.#runs.length >= MOST_RUNS) return
    this.#runs.push({ calls: calls.length, streamsThrough })
    this.#order.add(calls)
    for (const step of new Set(calls.map((call) => call.step))) {
      const tally = this.#steps.get(step) ?? new StepTally()
      this.#steps.set(step, tally)
      tally.add(
        calls.filter((call) => call.step === step),
        now,
      )
    }
  }

  shape(): CallShape | null {
    if (this.#runs.length === 0) return null
    const countRuns = (seen: boolean | null) =>
      this.#runs.filter(({ streamsThrough }) => streamsThrough === seen).length
    const steps = [...this.#steps].sort(([a], [b]) => (a < b ? -1 : 1))
    return {
      calls: measureExtent(this.#runs.map(({ calls }) => calls)),
      streamsThrough: countRuns(true) > 0 || (countRuns(false) > countRuns(null) ? false : null),
      steps: steps.map(([step, tally]) => ({ step, ...tally.shape(this.#runs.length), ...this.#order.of(step) })),
    }
  }
}
