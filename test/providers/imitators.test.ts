// Servers that are not what they are asked as, or that do not say all that they do.

import { expect, test } from 'vitest'
import { benchmark, compare } from '../../src/index.ts'
import { codesOf, event, finalOf, line, times } from '../support/results.ts'
import { ASK, CHAT_STREAM, refuse, serve } from '../support/servers.ts'

test("llama-server's cache switch is not trusted to a gateway", async () => {
  const { url, requests } = await serve(({ path, body }, response) => {
    if (path === '/v1/models') return { data: [{ id: 'demo', owned_by: 'openai' }] }
    return body ? void response.end(CHAT_STREAM) : refuse(response, 404, { detail: 'Not Found' })
  })
  const { conditions } = await benchmark({ ...ASK, provider: 'llamacpp', url, runs: 1 })
  const { body } = requests.findLast((request) => request.body)
  expect([conditions.cachePrefix, conditions.server, body.cache_prompt]).toEqual([true, null, undefined])
  expect(body.messages[0].content).toMatch(/^\d{10}\n/)
})

test.each([
  ['llamacpp', true],
  ['llamacpp', false],
  ['openai', true],
])("a sleeping model's load is a reload, as %s (router: %s)", async (provider, isRouter) => {
  let calls = 0
  const { url } = await serve(({ path, body }, response) => {
    const is_sleeping = calls === 2
    const status = isRouter ? { value: is_sleeping ? 'sleeping' : 'loaded' } : undefined
    if (path.endsWith('/models')) return { data: [{ id: 'demo', owned_by: 'llamacpp', status }] }
    if (!body) return { is_sleeping }
    calls++
    return void response.end(event({ choices: [{ delta: { content: 'a' }, finish_reason: 'stop' }] }))
  })
  const result = await benchmark({ ...ASK, provider, url, runs: 3 })
  expect(result.samples.map(({ cold }) => cold)).toEqual([false, true, false])
  expect(result.warnings.find(({ code }) => code === 'reloaded').message).toContain('puts an idle model to sleep')
})

/** An Ollama with one slot. It evaluates 100 uncached words a second, and counts the cached ones too. */
async function templated({ renders = true, shown = {} } = {}) {
  const persona = times(30, 'persona').join(' ')
  let cached = []
  return serve(({ path, body }, response) => {
    if (path === '/api/show')
      return { template: `{{ if .System }}{{ .System }}{{ else }}${persona}{{ end }}`, ...shown }
    if (!body) return { version: '1', models: [{ name: 'demo' }] }
    const rendered = body.raw ? body.prompt : `<system> ${body.system ?? persona} <user> ${body.prompt}`
    if (body._debug_render_only && renders) return { _debug_info: { rendered_template: rendered } }
    const words = rendered.trim().split(/\s+/)
    const fresh =
      words.length -
      Math.max(
        0,
        words.findIndex((word, i) => word !== cached[i]),
      )
    cached = words
    return void response.end(line(finalOf({ promptTokens: words.length, promptMs: 10 * fresh })))
  })
}

test("Ollama's prompt rate leaves out the template's cached preamble, also when another request comes between", async () => {
  const { url } = await templated()
  const { base, head } = await compare({ ...ASK, url, base: {}, head: { system: 'Be brief' }, maxPairs: 10 })
  for (const { stats } of [await benchmark({ ...ASK, url }), base, head])
    expect([stats.promptTokPerSec.min, stats.promptTokPerSec.max]).toEqual([100, 100])
})

test('where that cannot be counted, there is no prompt rate', async () => {
  const result = await benchmark({ ...ASK, url: (await templated({ renders: false })).url })
  expect([result.stats.promptTokPerSec, codesOf(result).includes('prompt-cached')]).toEqual([null, false])
})

test("a cloud model behind a local daemon does not have this machine's hardware", async () => {
  const { url } = await templated({ shown: { remote_host: 'https://cloud.example' } })
  expect((await benchmark({ ...ASK, url, runs: 1 })).conditions.hardware).toBeNull()
})
