import { expect, test } from 'vitest'
import { chatDialect } from '../../src/protocol/dialects/chat.ts'
import { findClockText } from '../../src/protocol/prompt/clock-text.ts'
import { layOutPrompt } from '../../src/protocol/prompt/prompt-text.ts'
import { ShapeBuilder } from '../../src/steps/shape-builder.ts'
import { listShapeChanges } from '../../src/steps/shape-changes.ts'

const NOW = new Date('2030-03-04T15:06:07.890Z')

test.each([
  [NOW.toISOString(), true],
  [NOW.toString(), true],
  [NOW.toUTCString(), true],
  [NOW.toLocaleString('en-US'), true],
  [NOW.toLocaleString('de-DE', { dateStyle: 'long', timeStyle: 'short' }), true],
  [NOW.toLocaleTimeString('en-US'), true],
  [`${NOW.getTime()}`, true],
  [`${Math.floor(NOW.getTime() / 1000)}`, true],
  [NOW.toLocaleString('en-US', { timeZone: 'Asia/Tokyo' }), true],
  [NOW.toLocaleString('en-GB', { timeZone: 'Asia/Kathmandu', dateStyle: 'full', timeStyle: 'long' }), true],
  ['20300304 15:06', true],
  ['Shipped 2030-01-17 15:05:41.', false],
  ['Shipped 2030-01-04 15:05:41.', false],
  ['Your appointment: 2030-03-04 18:05:00.', false],
  ['We close at 15:06.', false],
  ['Today is 2030-03-04.', false],
  ['Last changed 2030-03-04T11:00:00Z.', false],
  ['Call 1234567890.', false],
])('%s tells the present time: %s', (text, expected) => {
  expect(findClockText(`Rules. ${text}`, NOW) !== undefined).toBe(expected)
})

test('a system turn at the end of the messages is not part of the opening', () => {
  const turns = ['system', 'user', 'system'].map((role, i) => ({ role, content: `text ${i}` }))
  expect(layOutPrompt([undefined, turns, []])).toEqual(['text 0', '', 'text 1\ntext 2'])
})

/** Each call is `[step, start, end, wave]`. */
function shapeOf(calls, system = (step) => step) {
  const builder = new ShapeBuilder({}, [])
  const asked = calls.map(([step, start, end, wave = start]) => {
    const parts = [system(step), '', 'Hi']
    const request = { dialect: chatDialect, body: { messages: [] }, headers: {} }
    return {
      step,
      request,
      kind: 'generation',
      model: step,
      maxTokens: null,
      streamed: false,
      parts,
      wave,
      span: [start, end],
    }
  })
  for (let run = 0; run < 3; run++) builder.add(asked, false, NOW)
  return builder.shape()
}

const changes = (before, after) =>
  listShapeChanges(shapeOf(before), shapeOf(after), 0.05).map(({ step, text }) => `${step} ${text}`)

test('a time that all the runs share by luck is no prefix', () => {
  const [step] = shapeOf([['a', 0, 1]], () => `Now: ${NOW.toISOString()}. Be brief.`).steps
  expect(step.prefixBytes).toBe(5)
})

test('branches that began their second calls together only since they were equally fast may drift apart', () => {
  const level = [
    ['a', 0, 100],
    ['c', 0, 100],
    ['b', 101, 200],
    ['d', 101, 200],
  ]
  expect(
    changes(level, [
      ['a', 0, 100],
      ['c', 0, 300],
      ['b', 101, 200],
      ['d', 301, 400],
    ]),
  ).toEqual([])
  expect(
    changes(level, [
      ['a', 0, 100],
      ['c', 0, 100],
      ['b', 101, 200],
      ['d', 201, 300],
    ]),
  ).toEqual(['d now waits for b, so 2 calls in a row become 3'])
})

test('calls start together in one wave, or within a moment that is nothing beside their length', () => {
  const serial = [
    ['a', 0, 100],
    ['b', 101, 200],
  ]
  const judged = (b, aEnd = 100) => changes([['a', 0, aEnd], b], serial).length > 0
  expect([judged(['b', 40, 140, 0]), judged(['b', 2, 102]), judged(['b', 5, 105]), judged(['b', 2, 102], 10)]).toEqual([
    true,
    true,
    false,
    false,
  ])
})
