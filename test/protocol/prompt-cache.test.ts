import { describe, expect, test } from 'vitest'
import { explainCacheMiss, PromptCache, SharedPrefix, splitTokens } from '../../src/protocol/costs/prompt-cache.ts'
import { sumTokens } from '../../src/protocol/costs/read-prompt.ts'
import { assistant, MARKER, promptOf, text, tool, user, words } from '../support/requests.ts'

const NOW = new Date('2030-03-04T12:30:45.678Z')
const SYSTEM = words(12_000, 'system')
const TOOLS = ['a', 'b', 'c'].map(tool)
const QUESTION = user(words(1000, 'question'))

const judge = (prompt, matches) => ({ ...splitTokens(prompt, matches), why: explainCacheMiss(prompt, matches), prompt })

/** The last of some calls in one run. */
function inOneRun(api, ...calls) {
  const prompts = calls.map((call) => promptOf(api, call))
  const cache = new PromptCache()
  for (const prompt of prompts.slice(0, -1)) cache.store(prompt, { now: NOW })
  return { ...judge(prompts.at(-1), { own: cache.lookUp(prompts.at(-1)) }), first: prompts[0] }
}

/** One call in each of two runs, which ask different questions. */
function acrossRuns(api, one, other = one) {
  const prompts = [
    { messages: [user('Why?')], ...one },
    { messages: [user('How?')], ...other },
  ].map((call) => promptOf(api, call))
  const prefix = new SharedPrefix()
  for (const prompt of prompts) prefix.add(prompt, NOW)
  return judge(prompts[1], { shared: prefix.match })
}

describe.each(['chat', 'responses', 'gemini', 'ollama'])('an automatic cache (%s)', (api) => {
  const first = { system: SYSTEM, tools: TOOLS, messages: [QUESTION] }

  test('reuses all of the previous turn', () => {
    const next = inOneRun(api, first, { ...first, messages: [QUESTION, assistant('So.'), user('And?')] })
    expect(next).toMatchObject({ read: next.first.tokens, written: 0, why: undefined })
  })

  test('loses the history after a rewritten message', () => {
    const { read, why, prompt } = inOneRun(api, first, { ...first, messages: [user('Other'), assistant('So.')] })
    expect(read - sumTokens(prompt, 'tools', 'system')).toBeLessThan(5)
    expect(read).toBeGreaterThanOrEqual(sumTokens(prompt, 'tools', 'system'))
    expect(why).toBe('an earlier message is rewritten or dropped (message 1 differs)')
  })

  test('loses the system prompt when the tools change order, and the tools when the system prompt changes', () => {
    const reordered = acrossRuns(api, first, { ...first, tools: TOOLS.toReversed() })
    expect([reordered.read < 20, reordered.why]).toEqual([true, 'the tools change order from call to call'])
    expect(acrossRuns(api, first, { ...first, system: `Hello. ${SYSTEM}` }).read).toBeLessThan(20)
  })

  test('is separate for each model', () => {
    expect(inOneRun(api, first, { ...first, model: 'gpt-4o' }).read).toBe(0)
  })
})

test.each([
  ['chat', { reasoning_effort: 'low' }, 'reasoning.effort'],
  ['responses', { prompt_cache_key: 'a' }, 'prompt_cache_key'],
  ['responses', { text: { verbosity: 'low' } }, 'verbosity'],
  ['chat', { parallel_tool_calls: false }, 'parallel_tool_calls'],
  ['ollama', { options: { num_ctx: 8192 } }, 'num_ctx'],
])('%s loses everything when %j is added', (api, setting, name) => {
  const next = inOneRun(api, { system: SYSTEM }, { system: SYSTEM, ...setting })
  expect(next).toMatchObject({ read: 0, why: `${name} varies from call to call` })
})

test('a neutral setting, or a default that is spelled out, loses nothing', () => {
  const next = inOneRun('chat', { system: SYSTEM }, { system: SYSTEM, temperature: 1, reasoning_effort: 'medium' })
  expect(next.uncached).toBe(0)
})

test('a prefix under the minimum is not cached, except on a local server', () => {
  const system = words(2000)
  expect(acrossRuns('chat', { system })).toMatchObject({
    read: 0,
    why: expect.stringContaining('under the 1,024 tokens'),
  })
  expect(acrossRuns('ollama', { system }).read).toBeGreaterThan(400)
  expect(acrossRuns('chat', { system, model: 'local', cache_prompt: false }).read).toBe(0)
})

test('only a local server also reuses its own answer', () => {
  const answer = words(1000, 'answer')
  const uncached = (api) => {
    const cache = new PromptCache()
    cache.store(promptOf(api, { system: SYSTEM, messages: [QUESTION] }), { answer })
    const next = promptOf(api, { system: SYSTEM, messages: [QUESTION, assistant(answer), user('And?')] })
    return splitTokens(next, { own: cache.lookUp(next) }).uncached
  }
  expect([uncached('ollama') < 10, uncached('chat') > 200]).toEqual([true, true])
})

describe("Anthropic's cache", () => {
  const marked = (value, more) => text(value, { cache_control: { type: 'ephemeral', ...more } })
  const system = [marked(SYSTEM)]

  test.each(['messages', 'chat'])('needs a marker (%s)', (api) => {
    const model = 'claude-sonnet-4-6'
    expect(acrossRuns(api, { model, system: SYSTEM })).toMatchObject({
      read: 0,
      written: 0,
      why: 'no block has a cache_control marker',
    })
    const { read, prompt } = acrossRuns(api, { model, system, tools: TOOLS })
    expect(read).toBe(sumTokens(prompt, 'tools', 'system'))
  })

  test('has the tools before the system prompt', () => {
    const tools = [{ ...tool('a'), description: SYSTEM, ...MARKER }]
    const { read, prompt } = acrossRuns('messages', { tools, system: 'One' }, { tools, system: 'Two' })
    expect(read).toBe(sumTokens(prompt, 'tools'))
  })

  test.each([
    [`${SYSTEM} 1`, `${SYSTEM} 2`],
    [SYSTEM, `${SYSTEM} `],
    [`${SYSTEM} `, SYSTEM],
  ])('writes the whole block again when only its end differs (%#)', (one, other) => {
    const next = acrossRuns('messages', { system: [marked(one)] }, { system: [marked(other, { ttl: '1h' })] })
    const written = sumTokens(next.prompt, 'system')
    expect(next).toMatchObject({ read: 0, written, writtenLong: written })
    expect(next.why).toBe(
      'the system prompt varies from one request to the next, inside the text that cache_control marks for the cache',
    )
  })

  test.each([
    [20, true],
    [21, false],
  ])('with a top-level marker, finds an entry %i blocks back: %s', (blocks, isFound) => {
    const added = Array.from({ length: blocks }, (_, i) => text(`Result ${i}`))
    const turn = (...more) => ({ system: SYSTEM, messages: [QUESTION, ...more], ...MARKER })
    const { read, written, first, prompt } = inOneRun('messages', turn(), turn(user(added)))
    expect([read, read + written]).toEqual([isFound ? first.tokens : 0, prompt.tokens])
  })

  test.each([
    [{ tool_choice: { type: 'any' } }, ['system']],
    [{ thinking: { type: 'adaptive' } }, ['system']],
    [{ speed: 'fast' }, []],
    [{ tool_choice: { type: 'auto' } }, ['system', 'messages']],
  ])('after %j keeps %j', (setting, kept) => {
    const first = { system, messages: [QUESTION], ...MARKER }
    const { read, prompt } = inOneRun('messages', first, { ...first, ...setting })
    expect(read).toBe(sumTokens(prompt, ...kept))
  })

  test('says when the history has no marker', () => {
    const next = inOneRun(
      'messages',
      { system, messages: [QUESTION] },
      { system, messages: [QUESTION, assistant('So.')] },
    )
    expect(next.why).toMatch(/^no cache_control marker covers the last ≈ 2\d\d tokens$/)
  })
})

test('from GPT-5.6 on, a shared system prompt needs a breakpoint, and a conversation does not', () => {
  const model = 'gpt-5.6'
  const system = [text(SYSTEM, { prompt_cache_breakpoint: { mode: 'explicit' } })]
  expect(acrossRuns('chat', { model, system: SYSTEM })).toMatchObject({ read: 0, uncached: 0 })
  expect(acrossRuns('chat', { model, system }).read).toBeGreaterThan(2000)
  const turns = (more) =>
    [[QUESTION], [QUESTION, assistant('So.'), user('And?')]].map((messages) => ({
      model,
      system: SYSTEM,
      messages,
      ...more,
    }))
  const next = inOneRun('responses', ...turns())
  expect(next.read).toBe(next.first.tokens)
  expect(inOneRun('responses', ...turns({ prompt_cache_options: { mode: 'explicit' } }))).toMatchObject({
    read: 0,
    written: 0,
  })
  expect(inOneRun('responses', ...turns({ prompt_cache_options: { ttl: '12h' } })).writtenLong).toBeGreaterThan(0)
})

describe('the current time', () => {
  const stamped = (time) => ({ system: `It is 2030-03-04 ${time}. ${SYSTEM}` })
  const LOST = { read: 0, why: 'the system prompt contains the current time' }

  test.each(['12:30', '12:29'])('varies whether or not the minute has changed (%s)', (earlier) => {
    expect(inOneRun('chat', stamped(earlier), stamped('12:30'))).toMatchObject(LOST)
    expect(acrossRuns('chat', stamped(earlier), stamped('12:30'))).toMatchObject(LOST)
  })

  test('is steady in a tool result, and in a history whose messages each have their time', () => {
    const [first, second] = ['12:30:44', '12:30:45'].map((time) => user(`[2030-03-04 ${time}] ${words(9000, time)}`))
    const turns = (opening, ...lengths) =>
      lengths.map((length) => ({ messages: [opening, assistant('Yes.'), second, user('So?')].slice(0, length) }))
    expect(inOneRun('chat', ...turns(QUESTION, 1, 3, 4)).uncached).toBeLessThan(10)
    expect(inOneRun('chat', ...turns(first, 1, 3)).read).toBeGreaterThan(1500)
    // A time in the opening message alone may be written again for each call.
    expect(inOneRun('chat', ...turns(first, 1, 2)).read).toBe(0)
  })

  test('is steady within a run that wrote it once, to the millisecond', () => {
    expect(inOneRun('chat', stamped('12:30:45.678'), stamped('12:30:45.678')).uncached).toBe(0)
    expect(acrossRuns('chat', stamped('12:30:45.678'))).toMatchObject(LOST)
  })
})

test('the closest of many stored prompts is found', () => {
  const about = (topic, question) => ({ messages: [user(`${words(2000, topic)} ${question}`)] })
  const stored = Array.from({ length: 50 }, (_, topic) => about(topic, 'Maybe?'))
  for (const question of ['And?', 'Why?'])
    expect(inOneRun('ollama', ...stored, about(17, question)).uncached).toBeLessThan(5)
})

test('a cache with a size limit forgets', () => {
  const cache = new PromptCache(5000)
  const prompts = [1, 2, 3].map((seed) => promptOf('ollama', { system: `${seed} ${words(3000, seed)}` }))
  for (const prompt of prompts) cache.store(prompt)
  expect(prompts.map((prompt) => cache.lookUp(prompt).tokens > 100)).toEqual([false, false, true])
})
