// Builds an app's call summary one run at a time. The text of a prompt is dropped when its run has been added.

import { PromptCache, SharedPrefix } from '../../protocol/costs/prompt-cache.ts'
import { readPrompt, sumTokens, toLayout } from '../../protocol/costs/read-prompt.ts'
import { readCostSettings } from '../../protocol/costs/settings.ts'
import { readAnswerConstraints } from '../../protocol/fake-answers/answer-constraints.ts'
import type { CallSummary, InputSummary, StepSummary } from '../../result/call-summary.ts'
import { sum } from '../../stats/summary.ts'
import { groupBy } from '../../support/group-by.ts'
import { clip } from '../../support/text.ts'
import { InstructionHashes, sketch } from '../match-steps.ts'
import type { InputName, RequestedCall } from '../requested-call.ts'
import { StepBook } from '../step-book.ts'
import { groupParallel, StepOrder } from '../step-order.ts'
import { type CountedCall, type StepInRun, summariseAcrossInputs, summariseUsage } from './usage.ts'

/** An input's later runs are ignored, which bounds the time and memory of a long measurement. */
const MAX_RUNS_PER_INPUT = 100
/** How much of its system prompt identifies a loop or, without one, how much of its first message. */
const LOOP_WORDS = { system: 400, message: 8 }
const MAX_HINTED_TOOLS = 3

type StepIdentity = Pick<StepSummary, 'step' | 'kind' | 'model' | 'provider' | 'labelled' | 'hint'>

interface StepTally {
  identity: StepIdentity
  hashes: InstructionHashes
  prefix: SharedPrefix
  /** The size of the tools, schema and system prompt in its first call. */
  instructionTokens?: number
  /** Its calls in each run that had any. */
  runs: Map<InputTally, StepInRun[]>
}

interface InputTally extends InputName {
  streamsThrough: (boolean | null)[]
  order: StepOrder
}

function findHint({ request }: RequestedCall): string | null {
  const { schemaName, tools } = readAnswerConstraints(request.body)
  if (schemaName) return `schema ${clip(schemaName, 40)}`
  const names = [...tools.keys()].sort().map((name) => clip(name, 40))
  const more = names.length > MAX_HINTED_TOOLS ? ` +${names.length - MAX_HINTED_TOOLS}` : ''
  return names.length > 0 ? `tools ${names.slice(0, MAX_HINTED_TOOLS).join(', ')}${more}` : null
}

/** Equal for the calls of one run that are rounds of a loop, turns of a conversation or items of a batch. */
function identifyLoop(call: RequestedCall): string {
  const [system, , messages] = call.parts
  const opening = system ? sketch(system, LOOP_WORDS.system) : sketch(messages, LOOP_WORDS.message)
  return JSON.stringify([call.kind, call.model, findHint(call), call.kind === 'generation' && [...opening]])
}

export class SummaryBuilder {
  #labels: string[]
  /** Recognises a loop again in later runs, however many rounds it has there. */
  #loops = new StepBook()
  #steps = new Map<string, StepTally>()
  #names = new Set<string>()
  #inputs = new Map<string, InputTally>()

  /** `labels` are the names in the `steps` option. */
  constructor(labels: string[]) {
    this.#labels = labels
  }

  /** A step has one model, so a label that covers several gets a step for each. */
  #findStep(id: string, call: RequestedCall): StepTally {
    const known = this.#steps.get(id)
    if (known) return known
    const { kind, model } = call
    let step = this.#names.has(call.step) ? `${call.step} (${model ?? kind})` : call.step
    for (let nth = this.#names.size; this.#names.has(step); nth++) step = `${call.step} (${nth})`
    this.#names.add(step)
    const labelled = this.#labels.includes(call.step)
    const identity = {
      step,
      kind,
      model,
      provider: call.request.dialect.provider,
      labelled,
      hint: labelled ? null : findHint(call),
    }
    const tally = { identity, hashes: new InstructionHashes(), prefix: new SharedPrefix(), runs: new Map() }
    this.#steps.set(id, tally)
    return tally
  }

  #assignSteps(calls: readonly RequestedCall[]): Map<RequestedCall, StepTally> {
    const isLabelled = ({ step }: RequestedCall) => this.#labels.includes(step)
    const keyOf = (call: RequestedCall) =>
      isLabelled(call) ? JSON.stringify([call.step, call.kind, call.model]) : identifyLoop(call)
    const groups = [...groupBy(calls, keyOf)].map(([key, members]) => ({ key, members, first: members[0] }))
    const ids = this.#loops.name(
      groups.map(({ key, first }) => ({
        ...first,
        system: `${findHint(first) ?? ''}\n${first.parts[0]}`,
        input: first.parts[2],
        failed: false,
        label: isLabelled(first) ? key : undefined,
      })),
      this,
    )
    return new Map(
      groups.flatMap(({ members, first }, i) =>
        members.map((call) => [call, this.#findStep(ids[i] ?? '', first)] as const),
      ),
    )
  }

  /** Reads each call's prompt, and looks it up in a cache of the calls before it. Parallel calls all miss. */
  #countCalls(calls: readonly RequestedCall[], steps: Map<RequestedCall, StepTally>, now: Date): CountedCall[] {
    const cache = new PromptCache()
    return groupParallel(calls, (a, b) => a.wave === b.wave).flatMap((parallel) => {
      const read = parallel.map((call) => {
        const prompt = readPrompt(call.request.dialect, call.model, call.request.body)
        return { call, prompt, own: cache.lookUp(prompt) }
      })
      return read.map(({ call, prompt, own }): CountedCall => {
        const { request, parts, answer, ...facts } = call
        const tally = steps.get(call) as StepTally
        cache.store(prompt, { answer, now })
        tally.hashes.add(parts)
        tally.prefix.add(prompt, now)
        tally.instructionTokens ??= sumTokens(prompt, 'tools', 'schema', 'system')
        const mediaTokens = sum(
          prompt.blocks.map(({ isMedia, part, tokens }) => (isMedia && part === 'messages' ? tokens : 0)),
        )
        const tokens = {
          systemTokens: sumTokens(prompt, 'system'),
          toolTokens: sumTokens(prompt, 'tools'),
          schemaTokens: sumTokens(prompt, 'schema'),
          messageTokens: sumTokens(prompt, 'messages') - mediaTokens,
          mediaTokens,
        }
        const settings = readCostSettings(call.model, request.body, request.headers)
        return { ...facts, step: tally.identity.step, tokens, settings, own, layout: toLayout(prompt) }
      })
    })
  }

  add({ id, label }: InputName, attempts: readonly RequestedCall[], streamsThrough: boolean | null, now: Date): void {
    const calls = attempts.filter(({ wasted }) => !wasted)
    const input = this.#inputs.get(id) ?? { id, label, streamsThrough: [], order: new StepOrder() }
    this.#inputs.set(id, input)
    // A run with no call was answered from the app's own cache, if an earlier run of its input had any.
    if (input.streamsThrough.length >= MAX_RUNS_PER_INPUT || (calls.length === 0 && input.streamsThrough.length > 0))
      return
    input.streamsThrough.push(streamsThrough)
    const steps = this.#assignSteps(calls)
    const counted = this.#countCalls(calls, steps, now)
    input.order.add(counted)
    const byRunStep = new Map([...steps].map(([{ step }, tally]) => [step, tally]))
    const retries = groupBy(attempts, ({ step, wasted }) => wasted && byRunStep.get(step))
    const byStep = groupBy(counted, ({ step }) => step)
    for (const tally of new Set(steps.values())) {
      const run = { calls: byStep.get(tally.identity.step) ?? [], retries: retries.get(tally)?.length ?? 0 }
      tally.runs.set(input, [...(tally.runs.get(input) ?? []), run])
    }
  }

  summary(): CallSummary {
    const inputs = new Map<InputTally, InputSummary>()
    for (const input of [...this.#inputs.values()].sort((a, b) => (a.id < b.id ? -1 : 1))) {
      const { id, label, streamsThrough: seen } = input
      const streamsThrough = seen.includes(true) || (seen.includes(null) ? null : false)
      inputs.set(input, { id, label, runs: seen.length, streamsThrough, usage: {} })
    }
    const tallies = [...this.#steps.values()].sort((a, b) => (a.identity.step < b.identity.step ? -1 : 1))
    const steps = tallies.map(({ identity, hashes, prefix: { match }, instructionTokens = 0, runs }): StepSummary => {
      // One input cannot show which of its messages other requests would share.
      const shared = runs.size > 1 ? match : { ...match, tokens: Math.min(match.tokens, instructionTokens) }
      const { varying, ...across } = summariseAcrossInputs([...runs.values()].flat())
      for (const [input, ofInput] of runs) {
        const summary = inputs.get(input) as InputSummary
        const usage = summariseUsage(ofInput, { runs: summary.runs, model: identity.model, shared, varying })
        summary.usage[identity.step] = { ...usage, ...input.order.of(identity.step) }
      }
      return { ...identity, hashes: Object.values(hashes.read()).join(' ').trim(), ...across }
    })
    return { inputs: [...inputs.values()], steps }
  }
}
