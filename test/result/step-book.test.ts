import { expect, test } from 'vitest'
import { StepBook } from '../../src/steps/step-book.ts'
import { times } from '../support/results.ts'

const GUARD = 'Say whether the message is abusive. Answer yes or no.'
const LANGUAGE = 'Name the language of the text in one word.'

/** Calls run one after another, unless they are given a `span`. */
const namer =
  (book = new StepBook()) =>
  (calls, side = 'head') =>
    book.name(
      calls.map((call, i) => ({
        kind: 'generation',
        model: 'small',
        system: '',
        input: 'Hi',
        span: [i, i + 1],
        failed: false,
        ...call,
      })),
      side,
    )

const together = (...calls) => calls.map((call) => ({ ...call, span: [0, 9] }))

test('a step is named after its model, and numbered by its occurrence', () => {
  const calls = [{ model: 'big' }, {}, {}, { model: 'big', kind: 'embedding' }, { model: null }]
  expect(namer()(calls)).toEqual(['big', 'small', 'small #2', 'big #2', 'generation'])
})

test('parallel calls keep their names in any order: by their system prompts, or else by their input', () => {
  for (const [a, b] of [
    [{ system: GUARD }, { system: LANGUAGE }],
    [{ input: `${GUARD} Hi` }, { input: `${LANGUAGE} Hi` }],
  ]) {
    const name = namer()
    expect([name(together(a, b)), name(together(b, a))]).toEqual([
      ['small', 'small #2'],
      ['small #2', 'small'],
    ])
  }
})

test("an agent's turns keep their order, whatever their input", () => {
  const name = namer()
  name([{ input: 'one two' }, { input: 'three four' }])
  expect(name([{ input: 'three four' }, { input: 'one two' }])).toEqual(['small', 'small #2'])
})

test('a retry keeps its step, and takes no place from the next call', () => {
  const name = namer()
  expect(name([{ failed: true }, { failed: true }, {}, {}])).toEqual(['small', 'small', 'small', 'small #2'])
  expect(name([{ failed: true }, { input: 'Another' }])).toEqual(['small', 'small #2'])
})

test.each([
  ['a timestamp', `Now: 2026-01-02T03:04:05Z. ${LANGUAGE}`],
  ['twice the text', LANGUAGE.repeat(2)],
  ['retrieved text', `${LANGUAGE} ${times(300, (i) => `word${'abc'[i % 3]}`).join(' ')}`],
  ['an edit', LANGUAGE.replace('one word', 'two letters')],
])('a system prompt with %s is the same step', (_kind, system) => {
  const name = namer()
  name([{ system: GUARD }, { system: LANGUAGE }])
  expect(name([{ system }])).toEqual(['small #2'])
})

test("a call that is added first, or on another branch, takes no other step's name", () => {
  const name = namer()
  name([{ system: GUARD }])
  expect([name([{ system: LANGUAGE }, { system: GUARD }]), name([{ system: 'Write a haiku.' }])]).toEqual([
    ['small #2', 'small'],
    ['small #3'],
  ])
})

test('a prompt that the other side has rewritten whole is still the same step', () => {
  const name = namer()
  expect([name([{ system: GUARD }], 'base'), name([{ system: LANGUAGE }], 'head')]).toEqual([['small'], ['small']])
})

test('system prompts that are all data do not make a step of every run', () => {
  const name = namer()
  const letters = [...'abcdefghijklmnopqrstuvwxyz']
  expect(new Set(letters.flatMap((system) => name([{ system }]))).size).toBe(8)
})

test('a label wins, and uses up no number', () => {
  expect(namer()([{ label: 'guard' }, {}, { label: 'guard' }])).toEqual(['guard', 'small', 'guard'])
})
