// Properties of the call snapshot's rules, on made-up runs with made-up times.

import fc from 'fast-check'
import { expect, test } from 'vitest'
import { describeAsked } from '../../src/app/capture/asked.ts'
import { findDialect } from '../../src/protocol/dialects/index.ts'
import { compareSummaries } from '../../src/steps/snapshot/compare.ts'
import { SummaryBuilder } from '../../src/steps/snapshot/summary-builder.ts'
import { pricesOrList } from '../../src/steps/snapshot/totals.ts'
import { StepBook } from '../../src/steps/step-book.ts'
import { DEARER } from '../support/dearer-settings.ts'
import { fuzzing } from '../support/fuzz.ts'
import { request, user, words } from '../support/requests.ts'

const INPUTS = ['When does the garden open?', 'May I bring a dog?', 'Is the bridge closed in winter?']
const RULE = { tolerance: 0.05, minTokens: 50, priceOf: pricesOrList() }

const apps = fc.array(
  fc.record({
    setting: fc.constantFrom(...DEARER),
    systemBytes: fc.constantFrom(100, 6000),
    /** Another edit in the same pull request, which makes the call lighter or heavier. */
    editedBytes: fc.option(fc.constantFrom(20, 3000, 9000), { nil: undefined }),
    rounds: fc.integer({ min: 1, max: 3 }),
  }),
  { minLength: 1, maxLength: 4 },
)

/** The summary of an app whose calls run in sequence. `dearer` picks the one call that takes its dearer setting. */
function summarise(steps, { inputs = INPUTS, isEdited = false, dearer = {} } = {}) {
  const [builder, nameSteps] = [new SummaryBuilder([]), new StepBook().newSide()]
  for (const input of inputs) {
    const requests = steps.flatMap(({ setting: [, api, cheap, dear], systemBytes, editedBytes, rounds }, step) =>
      Array.from({ length: rounds }, (_, round) => {
        const isDearer =
          input === dearer.input && step === dearer.step % steps.length && round === dearer.round % rounds
        const system = words((isEdited && editedBytes) || systemBytes, `step ${step}`)
        return request(api, { system, messages: [user(input)], ...(isDearer ? dear : cheap) })
      }),
    )
    const calls = requests.map(({ path, model, body }, i) => {
      const call = { dialect: findDialect(path), model, body, streamed: false, request: { headers: {} } }
      return {
        ...describeAsked(call, undefined, undefined, { wave: i, span: [10 * i, 10 * i + 9] }),
        wasted: undefined,
      }
    })
    const names = nameSteps(calls.map((call) => ({ ...call, system: call.parts[0], input: call.parts[2] })))
    const named = calls.map((call, i) => ({ ...call, step: names[i] }))
    builder.add({ id: input }, named, false, new Date(0))
  }
  return builder.summary()
}

test('unchanged code never fails, however its inputs are ordered or repeated', () => {
  const orders = fc.shuffledSubarray([...INPUTS, ...INPUTS], { minLength: 5 })
  const holds = fc.property(apps, orders, (steps, inputs) => {
    expect(compareSummaries(summarise(steps), summarise(steps, { inputs }), RULE).changes).toEqual([])
  })
  fc.assert(holds, fuzzing(40))
})

test('making any one call dearer by the table fails, whatever else changed', () => {
  const calls = fc.record({ input: fc.constantFrom(...INPUTS), step: fc.nat(), round: fc.nat() })
  const holds = fc.property(apps, calls, (steps, dearer) => {
    expect(compareSummaries(summarise(steps), summarise(steps, { isEdited: true, dearer }), RULE).harm).toBeDefined()
  })
  fc.assert(holds, fuzzing(40))
})
