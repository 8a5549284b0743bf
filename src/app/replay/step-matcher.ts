// `match: 'step'`: chooses the answer for a call that differs from its recording.

import { decode } from '../../protocol/decode.ts'
import { generates } from '../../protocol/dialects/index.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import { changedFields, type Fingerprint } from '../../protocol/prompt/fingerprint.ts'
import { splitPrompt } from '../../protocol/prompt/prompt-text.ts'
import type { CallRole, RawCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import { canonical, withoutUndefined } from '../../support/json.ts'
import { quote } from '../../support/text.ts'
import type { ModelCall } from '../capture/recognise.ts'
import { findLabel, stepKey } from '../capture/step-identity.ts'
import { defaultAnswer } from '../fake-server.ts'
import type { ObservePlan } from '../plan.ts'

/** The fields that prescribe the form of an answer, in any dialect. */
const OUTPUT_FORMAT = /^((response_|output_)?format|text|output_config|json_schema|generationConfig\.response.*)$/

/** An app that loops until the model says a certain thing would never end on the fake's answers. */
const MAX_NEW_CALLS = 1000

/** Calls that differ in this are different steps, unless a label or a system prompt shows otherwise. */
const describeTask = (request: Fingerprint) =>
  canonical([request.model, 'tools' in request, Object.entries(request).filter(([field]) => OUTPUT_FORMAT.test(field))])

/** Whether a client that expects `expected` can read the response of `recorded`. */
const isReadable = (recorded: RawCall, expected: RawCall) =>
  recorded.request?.route === expected.request?.route &&
  recorded.exchange.streamed === expected.exchange.streamed &&
  (recorded.failure !== undefined ||
    decode(recorded.exchange).answer?.items === decode(expected.exchange).answer?.items)

/** What the runs of one replay share. */
export interface StepMemory {
  /** The names of the recording's steps. */
  names: Set<string | undefined>
  /** The keys of the steps that were once taken for a recorded one, and turned out to be new. */
  newKeys: Set<string>
}

/** Answers the calls of one run that have no exact match. */
export class StepMatcher {
  /** Whether a new step was given the answer of a recorded one. The run must then be made again. */
  hasMisjudged = false
  #plan: ObservePlan
  #run: Run<RawCall>
  #memory: StepMemory
  /** Maps each recorded call that answered an edited one to the edited call. */
  #edited = new Map<RawCall, RawCall>()
  #added: RawCall[] = []
  /** The recorded calls that were matched with no sure sign, each with the key of the call that got its answer. */
  #guesses = new Map<RawCall, string>()

  constructor(plan: ObservePlan, run: Run<RawCall>, memory: StepMemory) {
    this.#plan = plan
    this.#run = run
    this.#memory = memory
  }

  get hasAnswered(): boolean {
    return this.#edited.size + this.#added.length > 0
  }

  /** Numbers a new step as a live run does, but after the recorded steps of its model. */
  #nameNewStep(model: string): string {
    const isTaken = (name: string) =>
      this.#memory.names.has(name) || this.#added.some((one) => one.place?.step === name)
    let name = model
    for (let nth = 2; isTaken(name); nth++) name = `${model} #${nth}`
    return name
  }

  /** The call as a new step, with the fake's default answer. */
  #asNewCall(call: ModelCall, request: Fingerprint, place: CallRole): RawCall {
    const { dialect, model, streamed } = call
    const isSample = generates(dialect) && (!this.#plan.model || isSameModel(this.#plan.model, model ?? ''))
    const times = { startMs: this.#run.app?.startMs ?? 0, endMs: 0, lagMs: 0 }
    const exchange = { ...defaultAnswer(call), ...times, path: call.request.url.pathname, streamed }
    return { listed: null, maxTokens: null, readings: {}, request, place, ignored: !isSample, exchange }
  }

  /** Removes from `waiting` the recorded call of the same step, and returns it. A new step gets a made-up call. */
  take(call: ModelCall, request: Fingerprint, waiting: RawCall[]): RawCall | undefined {
    const { dialect, model, body } = call
    const { system } = splitPrompt(dialect.prompt(body))
    const traits = { kind: dialect.kind, model, system, label: findLabel(this.#plan, call) }
    const key = stepKey(traits)
    const step = traits.label ?? this.#nameNewStep(model ?? dialect.kind)
    const fresh = this.#asNewCall(call, request, { kind: dialect.kind, model, step, key })
    const countChanges = (recorded: RawCall) => changedFields(recorded.request ?? {}, request).length
    const isSameStep = ({ place }: RawCall) =>
      traits.label
        ? place?.step === traits.label
        : system !== '' && place?.key === stepKey({ ...traits, model: place?.model ?? null })
    const mayBeSameStep = (recorded: RawCall) =>
      !traits.label && !this.#memory.newKeys.has(key) && describeTask(recorded.request ?? {}) === describeTask(request)
    // The sort is stable, so among equally near calls the earliest is taken.
    const findNearest = (test: (recorded: RawCall) => boolean) =>
      waiting
        .filter(test)
        .sort((a, b) => countChanges(a) - countChanges(b))
        .find((recorded) => isReadable(recorded, fresh))

    const sure = findNearest(isSameStep)
    for (const [guessed, taker] of sure ? [] : this.#guesses) {
      if (!isSameStep(guessed) && countChanges(guessed) > 0) continue
      this.#memory.newKeys.add(taker)
      this.hasMisjudged = true
    }
    const match = sure ?? findNearest(mayBeSameStep)
    if (!match) return this.#added.push(fresh) > MAX_NEW_CALLS ? undefined : fresh
    if (!sure) this.#guesses.set(match, key)
    waiting.splice(waiting.indexOf(match), 1)
    this.#edited.set(match, { ...match, ignored: fresh.ignored, place: match.place && { ...match.place, model } })
    return match
  }

  /** A made-up answer may be why the app left out a recorded call, so a run that has both shows nothing. */
  listMismatches(unmade: readonly RawCall[]): string[] {
    if (this.hasMisjudged) return ['its steps could not be told apart, so name them in "steps"']
    const [added, left] = [this.#added[0]?.place, unmade[0]?.place]
    if (!added || !left) return []
    return [
      `a call to ${quote(added.model ?? added.kind)} matched no recorded step and got the fake's answer, and the function did not make the recorded step ${quote(left.step)}`,
    ]
  }

  /** The run as it was replayed. `answers` are the calls that answered the app, in the order in which it asked. */
  rebuildRun(answers: readonly RawCall[]): { run: Run<RawCall>; changes: string[] } {
    const { number, calls: recorded, app } = this.#run
    const name = (calls: Iterable<RawCall>, how: string) =>
      [...calls].map(({ place }) => `${quote(place?.step ?? '')} (${how})`)
    const unmade = recorded.filter((call) => !answers.includes(call))
    const changes = [...name(this.#edited.keys(), 'edited'), ...name(this.#added, 'new'), ...name(unmade, 'not made')]
    if (changes.length === 0 || !app) return { run: this.#run, changes }
    const calls = answers.map((call) => {
      const changed = this.#edited.get(call) ?? (this.#added.includes(call) && call)
      return changed ? { ...changed, readings: {}, place: changed.place && { ...changed.place, edited: true } } : call
    })
    const untimed = withoutUndefined({ ...app, endMs: null, firstByteMs: null, serverCpuMs: undefined })
    return { run: { number, calls, app: untimed }, changes }
  }
}
