// Made-up changes to small apps, one for each common way in which an app gets more expensive. Labels are model-labelled.

import { setTimeout } from 'node:timers/promises'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest'
import { fakeDaemon, observe } from '../../src/index.ts'
import { cases } from '../data/pull-requests/cases.mjs'
import { unusedPath } from '../support/files.ts'
import { assistant, MARKER, png, request, text, tool, user, words } from '../support/requests.ts'
import { handled, mockOpenAi, refuse } from '../support/servers.ts'

// Or the matcher would take on this run's own snapshot mode: none in CI, all with -u.
beforeEach(() => expect.setState({ snapshotState: undefined }))

const INPUTS = ['When does the garden open?', 'May I bring a dog?', 'Is the bridge closed in winter?']
const SYSTEM = `You answer visitors. ${words(14_000, 'system')}`
const BRIEF = 'Give the topic of this message in one word.'
const TOOLS = ['book', 'cancel', 'find', 'map'].map(tool)
const ANSWER = words(200, 'answer')

let quick
let streaming
beforeAll(async () => {
  const start = (tokPerSec, ttftMs) =>
    fakeDaemon({ profile: { tokPerSec, ttftMs, slots: 4 }, replies: [{ text: ANSWER }] })
  quick = await start(1e6, 0)
  streaming = await start(200, 20)
})
afterAll(() => Promise.all([quick.close(), streaming.close()]))

function send(api, given, { url = quick.url, ...init } = {}) {
  const { path, body } = request(api, given)
  return fetch(url + path, { method: 'POST', body: JSON.stringify(body), ...init })
}

async function call(...args) {
  const response = await send(...args)
  if (!response.ok) throw new Error(await response.text())
  return response.text()
}

const ask = (api, question, more, init) => call(api, { system: SYSTEM, messages: [user(question)], ...more }, init)

const embed = (input) =>
  fetch(`${quick.url}/api/embed`, { method: 'POST', body: JSON.stringify({ model: 'embedder', input }) }).then(
    (answer) => answer.text(),
  )

/** Three turns. `turn` gets the history, which ends with the user's message. */
async function converse(question, turn) {
  const history = []
  for (const [i, said] of [`${question} ${words(6000, question)}`, 'And on Sundays?', 'Thank you.'].entries()) {
    history.push(user(said))
    await turn([...history], i)
    history.push(assistant(ANSWER))
  }
}

const openStream = (api, question, init) =>
  send(api, { system: BRIEF, messages: [user(question)], stream: true }, { url: streaming.url, ...init })

let counter = 0

/** Each is a kind of change, what the failure must say, and the app, which takes whether it has been changed. */
const HARMFUL = [
  [
    'tools change order between turns (Gemini)',
    /tools change order/,
    (changed, question) =>
      converse(question, (messages, turn) =>
        call('gemini', { system: SYSTEM, messages, tools: changed && turn % 2 ? TOOLS.toReversed() : TOOLS }),
      ),
  ],
  [
    'the system prompt starts with the time (Ollama)',
    /system prompt contains the current time/,
    (changed, question) =>
      ask('ollama', question, { system: `${changed ? `Unix time: ${Math.floor(Date.now() / 1000)}.` : ''} ${SYSTEM}` }),
  ],
  [
    'earlier messages are renumbered on each turn (Messages)',
    /earlier message is rewritten/,
    (changed, question) =>
      converse(question, (history) => {
        const messages = history.map((one, i) => ({
          ...one,
          content: `[${changed ? history.length - i : i}] ${one.content}`,
        }))
        return call('messages', { system: [text(SYSTEM, MARKER)], messages, ...MARKER })
      }),
  ],
  [
    "a gateway's client drops Claude's cache marker (chat)",
    /no block has a cache_control marker/,
    (changed, question) =>
      ask('chat', question, { model: 'anthropic/claude-sonnet-4.6', system: [text(SYSTEM, changed ? {} : MARKER)] }),
  ],
  [
    'the history loses its cache marker (Messages)',
    /no cache_control marker covers/,
    (changed, question) =>
      converse(question, (messages) =>
        call('messages', { system: [text(SYSTEM, MARKER)], messages, ...(!changed && MARKER) }),
      ),
  ],
  [
    "the system prompt loses GPT-5.6's breakpoint (chat)",
    /prompt_cache_breakpoint/,
    (changed, question) =>
      ask('chat', question, {
        model: 'gpt-5.6',
        system: [text(SYSTEM, changed ? {} : { prompt_cache_breakpoint: { mode: 'explicit' } })],
      }),
  ],
  [
    'the cache is kept in memory only (Responses)',
    /prompt_cache_retention 24h → in_memory/,
    (changed, question) => ask('responses', question, { prompt_cache_retention: changed ? 'in_memory' : '24h' }),
  ],
  [
    'the cache salt is new on each request (chat)',
    /cache_salt/,
    (changed, question) => ask('chat', question, { model: 'local', cache_salt: `salt-${changed ? ++counter : 0}` }),
  ],
  [
    'the session header is dropped (Messages)',
    /x-session-affinity/,
    (changed, question) =>
      ask('messages', question, {}, { headers: changed ? {} : { 'x-session-affinity': `s-${++counter}` } }),
  ],
  [
    'think: false is lost (Ollama)',
    /think false → unset/,
    (changed, question) => ask('ollama', question, changed ? {} : { think: false }),
  ],
  [
    'a search tool is added (Gemini)',
    /google_search is added/,
    (changed, question) => ask('gemini', question, changed ? { hostedTools: [{ googleSearch: {} }] } : {}),
  ],
  [
    'a photo is no longer scaled down (Messages)',
    /image|attachment|media/,
    (changed, question) => {
      const source = { type: 'base64', media_type: 'image/png', data: changed ? png(3000, 2000) : png(600, 400) }
      return call('messages', { messages: [user([{ type: 'image', source }, text(question)])] })
    },
  ],
  [
    'every message is sent twice (Gemini)',
    /messages?[^\n]*→/,
    (changed, question) =>
      converse(question, (history) =>
        call('gemini', { system: BRIEF, messages: changed ? history.flatMap((one) => [one, one]) : history }),
      ),
  ],
  [
    "a tool's result includes the whole page (Messages)",
    /messages?[^\n]*→/,
    (changed, question) => {
      const result = { type: 'tool_result', tool_use_id: 't1', content: [text(words(changed ? 9000 : 500, question))] }
      const use = { type: 'tool_use', id: 't1', name: 'find', input: {} }
      return call('messages', { tools: TOOLS, messages: [user(question), assistant([use]), user([result])] })
    },
  ],
  [
    'one of two calls sets num_thread (Ollama)',
    /num_thread[^\n]*reloads/,
    async (changed, question) => {
      await ask('ollama', question, { system: BRIEF, options: changed ? { num_thread: 2 } : {} })
      await ask('ollama', question)
    },
  ],
  [
    'the model is no longer kept loaded for ever (Ollama)',
    /keep_alive -1 → unset/,
    (changed, question) => ask('ollama', question, changed ? {} : { keep_alive: -1 }),
  ],
  [
    'chunks are embedded one at a time (Ollama)',
    /calls[^\n]*→/,
    async (changed, question) => {
      const chunks = [1, 2, 3, 4].map((i) => words(200, question + i))
      for (const input of changed ? chunks : [chunks]) await embed(input)
    },
  ],
  [
    'a title is written after the request has ended (Messages)',
    /new background call/,
    async (changed, question) => {
      await ask('messages', question)
      if (changed) void setTimeout(5).then(() => ask('messages', question, { system: BRIEF }))
    },
    { settleMs: 200 },
  ],
  [
    'a failing provider is tried more often (Responses)',
    /retr/,
    async (changed, question, busy) => {
      for (let attempt = 0; attempt < (changed ? 4 : 1); attempt++)
        await ask('responses', question, {}, { url: busy }).catch(() => {})
      await ask('responses', question)
    },
  ],
  [
    'the stream is compressed (Messages)',
    /first byte/,
    async (changed, question) => {
      const { body } = await openStream('messages', question)
      if (!changed) return new Response(body)
      return new Response(body.pipeThrough(new CompressionStream('deflate')), {
        headers: { 'content-encoding': 'deflate' },
      })
    },
  ],
  [
    'a stream is no longer cancelled (Ollama)',
    /no longer aborted/,
    async (changed, question) => {
      const reader = (await openStream('ollama', question)).body.getReader()
      await reader.read()
      if (!changed) return reader.cancel()
      while (!(await reader.read()).done);
    },
  ],
  [
    'connections are closed after each call (Gemini)',
    /new connection/,
    (changed, question) => ask('gemini', question, {}, { headers: changed ? { connection: 'close' } : {} }),
    // The warm-ups use up the idle connections that earlier tests left.
    { warmup: 6 },
  ],
  [
    'a side call moves to the large model (Gemini)',
    /gemini-2.5-flash-lite → gemini-2.5-pro/,
    async (changed, question) => {
      await ask('gemini', question, { system: BRIEF, model: changed ? 'gemini-2.5-pro' : 'gemini-2.5-flash-lite' })
      await ask('gemini', question)
    },
  ],
  [
    'two independent calls run in turn (Responses)',
    /waits for/,
    async (changed, question) => {
      const jobs = [BRIEF, SYSTEM].map((system) => () => ask('responses', question, { system }, { url: streaming.url }))
      return changed ? [await jobs[0](), await jobs[1]()] : Promise.all(jobs.map((job) => job()))
    },
  ],
  [
    'one input of three retrieves ten times as much (Ollama)',
    /1 of 3 inputs.*input 2/s,
    (changed, question) =>
      ask('ollama', `${question} ${words(changed && question === INPUTS[1] ? 5000 : 500, question)}`, {
        system: BRIEF,
      }),
  ],
  [
    "a stored prompt's variable grows (Responses)",
    /system prompt[^\n]*→/,
    (changed, question) =>
      call('responses', {
        messages: [user(question)],
        prompt: { id: 'pmpt_1', variables: { notes: words(changed ? 3000 : 300) } },
      }),
  ],
  [
    'an output schema lists every id (Gemini)',
    /schema[^\n]*→/,
    (changed, question) => {
      const responseSchema = { type: 'STRING', enum: Array.from({ length: changed ? 300 : 3 }, (_, i) => `id-${i}`) }
      return ask('gemini', question, { system: BRIEF, generationConfig: { responseSchema } })
    },
  ],
]

const HARMLESS = [
  [
    'the settings are written in snake case (Gemini)',
    (changed, question) =>
      ask(
        'gemini',
        question,
        changed ? { generation_config: { max_output_tokens: 90 } } : { generationConfig: { maxOutputTokens: 90 } },
      ),
  ],
  [
    'the app moves from chat completions to Responses',
    (changed, question) =>
      ask(changed ? 'responses' : 'chat', question, {
        tools: TOOLS,
        [changed ? 'max_output_tokens' : 'max_tokens']: 90,
      }),
  ],
  [
    'the system prompt moves from a field to a message (Responses)',
    (changed, question) =>
      ask(
        'responses',
        question,
        changed ? { system: undefined, messages: [{ role: 'developer', content: SYSTEM }, user(question)] } : {},
      ),
  ],
  [
    'a cache marker is added (Messages)',
    (changed, question) => ask('messages', question, { system: [text(SYSTEM, changed ? MARKER : {})] }),
  ],
  [
    'an image is saved with less compression (Ollama)',
    (changed, question) =>
      call('ollama', { messages: [{ ...user(question), images: [png(800, 600, changed ? 200_000 : 2000)] }] }),
  ],
  [
    'chunks are embedded in one batch (Ollama)',
    async (changed, question) => {
      const chunks = [1, 2, 3, 4].map((i) => words(200, question + i))
      for (const input of changed ? [chunks] : chunks) await embed(input)
    },
  ],
  [
    'the effort falls, and the temperature rises (Responses)',
    (changed, question) =>
      ask('responses', question, changed ? { reasoning: { effort: 'low' }, temperature: 1 } : { temperature: 0 }),
  ],
  [
    'a side call moves to a cheaper model (chat)',
    (changed, question) => ask('chat', question, { system: BRIEF, model: changed ? 'gpt-5-mini' : 'gpt-5' }),
  ],
]

/** Stores a snapshot of `before`. The returned function gives another app's failure message, or `undefined` if it passes. */
async function snapshotOf(before, more) {
  const measure = (app) => observe(app, { inputs: INPUTS, runs: INPUTS.length, warmup: 0, settleMs: 0, ...more })
  const options = { file: unusedPath(), name: 'app' }
  await expect(await measure(before)).toMatchCallSnapshot(options)
  return async (after) => {
    const result = await measure(after)
    try {
      await expect(result).toMatchCallSnapshot(options)
    } catch ({ message }) {
      // Long lines are wrapped with an indent.
      return message.replace(/\n {3,}/g, ' ')
    }
  }
}

describe('a harmful change fails with its cause, and passes unchanged', () => {
  test.each(HARMFUL)('%s', async (_name, cause, app, options = {}) => {
    const busy = await mockOpenAi((_request, response) =>
      handled(refuse(response, 503, { error: { message: 'Busy' } })),
    )
    const judge = await snapshotOf((question) => app(false, question, busy.url), options)
    expect(await judge((question) => app(false, question, busy.url))).toBeUndefined()
    expect(await judge((question) => app(true, question, busy.url))).toMatch(cause)
  })
})

describe('a harmless change passes', () => {
  test.each(HARMLESS)('%s', async (_name, app) => {
    const judge = await snapshotOf((question) => app(false, question))
    expect(await judge((question) => app(true, question))).toBeUndefined()
  })
})

describe('a change from test/data/pull-requests gets its verdict', () => {
  test.each(cases)('$name', async ({ daemon: settings, options, before, after, harmful, cause, kind }) => {
    const daemon = await fakeDaemon(settings)
    onTestFinished(daemon.close)
    const settleMs = kind === 'background-call' ? 200 : 0
    const judge = await snapshotOf(before(daemon.url), { ...options, runs: options.inputs.length, warmup: 1, settleMs })
    expect(await judge(after(daemon.url))).toEqual(harmful ? expect.stringMatching(cause) : undefined)
  })
})
