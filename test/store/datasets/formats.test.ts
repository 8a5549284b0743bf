import { describe, expect, test } from 'vitest'
import { datasetOf, jsonLines, refusal, withoutFolder } from '../../support/datasets.ts'

const human = (value) => ({ from: 'human', value })
const gpt = (value) => ({ from: 'gpt', value })
const user = (content) => ({ role: 'user', content })
const shareGpt = (...chats) => JSON.stringify(chats.map((conversations) => ({ id: 'same', conversations })))

describe('conversations', () => {
  test('ShareGPT gives a row for each user turn, and sessions that differ though ids repeat', async () => {
    const file = shareGpt(
      [{ from: 'system', value: 'Be brief.' }, human('A'), gpt('a'), human('B')],
      [gpt('left over'), human('C'), gpt('c')],
      [human('D'), human('E')],
    )
    expect(await datasetOf(file)).toStrictEqual({
      format: 'sharegpt',
      skipped: 0,
      firstSkipped: null,
      rows: [
        { prompt: 'A', system: 'Be brief.', session: 'item 1' },
        { prompt: 'B', system: 'Be brief.', session: 'item 1' },
        { prompt: 'C' },
        { prompt: 'D', session: 'item 3' },
        { prompt: 'E', session: 'item 3' },
      ],
    })
  })

  test('turns are strings or rows', async () => {
    const file = jsonLines(
      { category: 'math', turns: ['A', 'B'] },
      { session_id: 7, turns: [{ text: 'C', output_length: 5 }, { texts: ['D'] }] },
    )
    expect((await datasetOf(file)).rows).toStrictEqual([
      { prompt: 'A', tag: 'math', session: 'item 1' },
      { prompt: 'B', tag: 'math', session: 'item 1' },
      { prompt: 'C', maxTokens: 5, session: 'session 7' },
      { prompt: 'D', session: 'session 7' },
    ])
  })

  test('a session id that only one row has makes no session', async () => {
    expect((await datasetOf('session_id,turn,prompt\nx,1,A\ny,1,B\nx,2,C\n')).rows).toStrictEqual([
      { prompt: 'A', session: 'session x' },
      { prompt: 'B' },
      { prompt: 'C', session: 'session x' },
    ])
  })
})

describe('requests', () => {
  test('a chat is one request, without its last answer', async () => {
    const history = [user('A'), { role: 'assistant', content: 'a' }, user('B')]
    const { rows, format } = await datasetOf(jsonLines({ messages: [...history, { role: 'assistant', content: 'b' }] }))
    expect({ rows, format }).toEqual({ rows: [{ messages: history }], format: 'messages' })
  })

  test('a batch file gives the requests of each route that generates', async () => {
    const line = (route, body) => ({ custom_id: 'r', method: 'POST', url: `/v1/${route}`, body })
    const file = jsonLines(
      line('chat/completions', { messages: [user('A')], max_completion_tokens: 9 }),
      line('completions', { prompt: 'B', max_tokens: 8 }),
      line('responses', { input: 'C', instructions: 'S', max_output_tokens: 7, text: {} }),
      line('embeddings', { input: 'D' }),
    )
    expect(await datasetOf(file)).toMatchObject({
      format: 'openai-batch',
      skipped: 1,
      rows: [
        { messages: [user('A')], maxTokens: 9 },
        { prompt: 'B', maxTokens: 8 },
        { prompt: 'C', system: 'S', maxTokens: 7 },
      ],
    })
  })

  test.each([
    ['json', '["A", "B"]'],
    ['json', '{"data": [{"question": "A"}, {"question": "B"}]}'],
    ['jsonl', '{\n  "text": "A"\n}\n{\n  "text": "B"\n}'],
    ['jsonl', '"A"\n"B"\n'],
    ['csv', '"Prompt"\n"A"\n"B"\n'],
    ['csv', 'My prompts;\n\nid;instruction\n1;A\n;\n2;B'],
    ['tsv', 'id\tinput\n1\tA\n2\tB\n'],
    ['text', 'A\n\nB'],
  ])('%s is told from %j', async (format, file) => {
    expect(await datasetOf(file)).toMatchObject({ format, rows: [{ prompt: 'A' }, { prompt: 'B' }] })
  })

  test.each([
    ['[INST] Why? [/INST]', '[INST] How? [/INST]'],
    ['Hello, world', 'Hi, there'],
    ['Question | Why is it so?', 'Question | How is it done?'],
  ])('%j is a prompt', async (...prompts) => {
    expect((await datasetOf(prompts.join('\n'))).rows).toEqual(prompts.map((prompt) => ({ prompt })))
  })

  test('timestamps order the rows, and count from the first', async () => {
    const file = 'timestamp,text,system_prompt,Output Tokens\n1500,B,,\n1000,A,S,"1,200"\n'
    expect((await datasetOf(file)).rows).toStrictEqual([
      { prompt: 'A', system: 'S', maxTokens: 1200, atMs: 0 },
      { prompt: 'B', atMs: 500 },
    ])
  })

  test('column and format settle what is ambiguous', async () => {
    const both = jsonLines({ prompt: 'A', messages: [user('B')] })
    expect((await datasetOf(both, { column: 'prompt' })).rows).toEqual([{ prompt: 'A' }])
    expect((await datasetOf(both, { format: 'messages' })).rows).toEqual([{ messages: [user('B')] }])
    expect((await datasetOf('id,ask\n1,A\n', { column: 'ask' })).rows).toEqual([{ prompt: 'A' }])
    expect((await datasetOf('{"a": 1}', { format: 'text' })).rows).toEqual([{ prompt: '{"a": 1}' }])
  })
})

test.each([
  [{ conversations: [gpt('a')] }, 'it has no user turn'],
  [{ conversations: [human('A'), human(' ')] }, 'turn 2 is empty'],
  [{ conversations: [human('A'), { from: 'Ann', value: 'B' }] }, 'its speaker "Ann" is not known'],
  [{ conversations: [human('A')], image: 'cat.png' }, 'it has images or other media'],
  [{ messages: [user([{ type: 'image_url' }])] }, 'it has images or other media'],
  [{ messages: [{ role: 'system', content: 'S' }] }, 'it has no user turn'],
  [{ prompt: null }, 'its text is empty'],
  [{ prompt: 'A', output_tokens: 0 }, 'its output length is 0'],
])('%j is skipped and counted', async (item, reason) => {
  const { rows, skipped, firstSkipped } = await datasetOf(jsonLines({ prompt: 'Z' }, item, { prompt: '' }))
  expect({ rows, skipped }).toEqual({ rows: [{ prompt: 'Z' }], skipped: 2 })
  expect(withoutFolder(firstSkipped)).toContain(`data, line 2: ${reason}`)
})

test.each([
  ['{"instruction": "A", "input": "B"}', 'line 1 has several columns that could be the prompt: "instruction", "input"'],
  ['id,ask\n1,A\n2,B, or C\n', 'line 2 has no column such as "prompt"'],
  ['prompt,Prompt\nA,B\n', 'line 1 has two columns named "Prompt"'],
  ['prompt,tag\n"A\nB",x\nC, or D,x\n', 'line 4 has 3 cells, but the header has 2'],
  ['prompt,tag\nA,x\n"B,x\nC,x\n', 'line 3 has a quote that is not closed'],
  [
    '{"prompt": "A"}\n\n{"prompt": "B"\n{"prompt": "C"}',
    'line 3 is cut short or is not valid JSON. It breaks in line 4',
  ],
  [`[${'{"prompt": "A"},'.repeat(20)}{"prompt": oops}]`, /line 1, item 21 is .* near ".*"prompt": oops/],
  ['[{"prompt": "A"},\n', 'the file ends inside a JSON value'],
  ['[{"prompt": "A"},\n{"prompt": 5}]', 'line 2, item 2: "prompt" must be text, not 5'],
  ['{"prompt": "A", "output_tokens": 1.234}', '"output_tokens" must be a whole number'],
  ['{"prompt": "A", "output_tokens": 1, "max_tokens": 2}', 'which mean the same but differ'],
  ['{"prompt": "A", "timestamp": 1700000000}', 'looks like Unix time in seconds'],
  ['{"prompt": "A", "timestamp": 1}\n{"prompt": "B"}', 'line 2 has no timestamp'],
  ['[{"role": "user", "content": "A"}]', 'is one message of a chat'],
  ['# prompts\n{"prompt": "A"}', 'line 2 is JSON, but the file does not begin as JSON'],
  ['{"timestamp": 0, "input_length": 5, "output_length": 5}', 'this is a trace (Mooncake). Read it with trace()'],
  ['Timestamp,Request tokens,Response tokens\n1,2,3', 'this is a trace (BurstGPT)'],
  ['{"prompt": ""}', 'data has no usable row: 1 item had to be skipped'],
  ['prompt\n', 'data has no rows'],
  ['{"\\u001b[31m": 1}', 'It has "\ufffd[31m"'],
])('%j is refused', async (file, message) => {
  expect(await refusal(datasetOf(file))).toMatch(message)
})

test.each([
  [{ format: 'sharegtp' }, 'Did you mean "sharegpt"?'],
  [{ format: 'openai-batch' }, 'has no "custom_id" and "body"'],
  [{ limit: 0 }, '"limit" must be a whole number of at least 1, not 0'],
  [{ column: 'ask' }, 'has no column "ask". It has "prompt"'],
])('the options %j are refused', async (options, message) => {
  expect(await refusal(datasetOf('{"prompt": "A"}', options))).toContain(message)
})
