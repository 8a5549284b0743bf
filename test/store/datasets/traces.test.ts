import { expect, test } from 'vitest'
import { jsonLines, refusal, traceOf, withoutFolder } from '../../support/datasets.ts'

const call = (timestamp, more = {}) => ({ timestamp, input_length: 20, output_length: 5, ...more })
const azure = (...times) => `TIMESTAMP,ContextTokens,GeneratedTokens\n${times.map((at) => `${at},20,5`).join('\n')}`
const times = async (file, options = {}) => (await traceOf(file, options)).rows.map(({ atMs }) => atMs)

test('Mooncake has ms, and blocks of 512', async () => {
  const file = jsonLines(call(1000, { input_length: 600, hash_ids: [0, 1] }), call(1250, { session_id: 'x' }))
  expect(await traceOf(file)).toStrictEqual({
    format: 'mooncake',
    skipped: 0,
    firstSkipped: null,
    rows: [
      { atMs: 0, inputTokens: 600, maxTokens: 5, blocks: { ids: [0, 1], tokens: 512 } },
      { atMs: 250, inputTokens: 20, maxTokens: 5 },
    ],
  })
})

test('Bailian has seconds, and blocks of 16', async () => {
  const chat = { chat_id: 1, parent_chat_id: -1, hash_ids: [3, 4] }
  const { format, rows } = await traceOf(jsonLines(call(61.114, chat), call(62.5, chat)))
  expect(format).toBe('bailian')
  expect(rows[1]).toStrictEqual({ atMs: 1386, inputTokens: 20, maxTokens: 5, blocks: { ids: [3, 4], tokens: 16 } })
  expect(await times(jsonLines(call(1), call(2)), { format: 'bailian' })).toEqual([0, 1000])
})

test('BurstGPT has seconds, and its failed calls are skipped', async () => {
  const file = 'Timestamp,Session ID,Model,Request tokens,Response tokens\n1,a,M,9,0\n5,a,M,40,8\n45,a,M,30,7\n'
  const { firstSkipped, ...rest } = await traceOf(file)
  expect(rest).toStrictEqual({
    format: 'burstgpt',
    skipped: 1,
    rows: [
      { atMs: 0, inputTokens: 40, maxTokens: 8 },
      { atMs: 40_000, inputTokens: 30, maxTokens: 7 },
    ],
  })
  expect(withoutFolder(firstSkipped)).toBe('data, line 2: the call failed, with no output tokens')
})

test.each([
  ['2023-11-16 23:59:59.5000000', '2023-11-17 00:00:01.0002500'],
  ['2024-05-10 00:00:00.499750+00:00', '2024-05-10 00:00:02+00:00'],
  ['2024-05-10T00:00:00.49975Z', '2024-05-10T02:00:02+02:00'],
])('Azure has dates such as %s', async (first, second) => {
  expect(await times(azure(first, second))).toEqual([0, 1500.25])
})

test('rows are put in the order of their times', async () => {
  expect(await times(jsonLines(call(30), call(10), call(15)))).toEqual([0, 5, 20])
})

test('a limit takes the first calls, and reads no further', async () => {
  expect(await times(`${jsonLines(call(1), call(3))}{oops`, { limit: 2 })).toEqual([0, 2])
})

test('a seed takes any run of consecutive calls, from 0', async () => {
  const file = jsonLines(...[1, 2, 3, 4, 5, 6].map((i) => call(i * 10, { input_length: i })))
  const runs = new Set()
  for (let seed = 0; seed < 40; seed++) {
    const { rows } = await traceOf(file, { seed, limit: 3 })
    expect(rows.map(({ atMs }) => atMs)).toEqual([0, 10, 20])
    expect((await traceOf(file, { seed, limit: 3 })).rows).toEqual(rows)
    runs.add(rows.map(({ inputTokens }) => inputTokens).join(''))
  }
  expect([...runs].sort()).toEqual(['123', '234', '345', '456'])
})

test.each([
  ['{"prompt": "A"}', 'it is a dataset and not a trace of lengths and times. Read it with dataset()'],
  ['Why?\nHow?', 'it is a dataset'],
  ['{"t": 1, "in": 2}', 'line 1 is not of a known trace format: it has "t", "in"'],
  [jsonLines(call(1), call(undefined)), 'line 2 has no "timestamp"'],
  [jsonLines(call(1, { hash_ids: [1, 2] })), 'has 2 ids for 20 tokens, but a Mooncake trace has one for each 512'],
  [jsonLines(call(1, { hash_ids: ['x'] })), '"hash_ids[0]" must be a whole number, not "x"'],
  [jsonLines(call(1, { output_length: 0 })), 'has no usable row'],
  [azure('01/02/2024 10:00:00'), 'line 2: "TIMESTAMP" must be a date and time'],
  [azure('2023-02-30 10:00:00'), 'line 2: "TIMESTAMP" must be a date and time'],
  ['Timestamp;Request tokens;Response tokens\n1.118;2;3', 'the point in "1.118" could mark thousands or decimals'],
  ['Timestamp,Request tokens,Response tokens\n1,1.000,3', '"Request tokens" must be a whole number'],
])('%j is refused', async (file, message) => {
  expect(await refusal(traceOf(file))).toContain(message)
})

test('a format that the columns contradict is refused', async () => {
  expect(await refusal(traceOf(jsonLines(call(1)), { format: 'azure' }))).toContain('of the "mooncake" format')
})
