import { expect, test, vi } from 'vitest'
import { resolveEndpoint } from '../../src/providers/endpoint.ts'
import { PROVIDERS } from '../../src/providers/index.ts'

// Addresses are only resolved here, never called.
const resolve = (provider, access = {}) => resolveEndpoint(PROVIDERS[provider], access)

test.each([
  ['ollama', 'http://127.0.0.1:11434'],
  ['llamacpp', 'http://127.0.0.1:8080'],
  ['bankml', 'http://127.0.0.1:18093'],
  ['openai', 'https://api.openai.com'],
  ['anthropic', 'https://api.anthropic.com'],
])('%s is at %s by default', (provider, display) => expect(resolve(provider).display).toBe(display))

test.each([
  ['box', 'http://box:11434'],
  ['box:99', 'http://box:99'],
  ['http://box', 'http://box'],
  ['https://box', 'https://box'],
  [':99', 'http://127.0.0.1:99'],
  ['0.0.0.0', 'http://127.0.0.1:11434'],
  ['[::]', 'http://[::1]:11434'],
  ['::1', 'http://[::1]:11434'],
  [' "box:99" ', 'http://box:99'],
  ['box/llm/', 'http://box:11434/llm'],
  ['http://box:99/v1', 'http://box:99'],
  ['http://box:99/api', 'http://box:99'],
])('OLLAMA_HOST=%s is %s', (host, display) => {
  vi.stubEnv('OLLAMA_HOST', host)
  expect(resolve('ollama').display).toBe(display)
})

test.each([
  ['openai', 'http://box:1', ['/v1']],
  ['openai', 'http://box:1/v1/', ['/v1']],
  ['openai', 'http://box:1/v1/chat/completions', ['/v1']],
  ['openai', 'https://box/openai/v1', ['/openai/v1']],
  ['openai', 'https://box/api', ['/api', '/api/v1']],
  ['anthropic', 'https://box/proxy/v1', ['/proxy/v1']],
])("%s's API under %s is at %j", (provider, url, paths) => {
  const { root, apiPaths } = resolve(provider, { url })
  expect(apiPaths.map((path) => root + path)).toEqual(paths)
})

test("a key from the environment goes to the provider's own address and its variable's, and nowhere else", () => {
  vi.stubEnv('OPENAI_API_KEY', 'env-secret')
  vi.stubEnv('OLLAMA_API_KEY', 'env-secret')
  vi.stubEnv('OPENAI_BASE_URL', 'https://gateway.example/v1')
  const sent = (url, provider = 'openai') => resolve(provider, { url }).headers.authorization
  expect([sent(undefined), sent('https://api.openai.com/v1'), sent('https://ollama.com', 'ollama')]).toEqual(
    Array(3).fill('Bearer env-secret'),
  )
  for (const url of [
    'https://other.example',
    'http://api.openai.com',
    'https://api.openai.com.example',
    'https://gateway.example:8443',
  ]) {
    expect(sent(url)).toBeUndefined()
  }
  expect(sent(undefined, 'ollama')).toBeUndefined()
})

test('Azure gets its own header, and keeps its query', () => {
  const { headers, query, display } = resolve('openai', {
    url: 'https://a.openai.azure.com/openai/deployments/d?api-version=1',
    apiKey: 'azure-key',
  })
  expect([headers['api-key'], query, display]).toEqual([
    'azure-key',
    '?api-version=1',
    'https://a.openai.azure.com/openai/deployments/d',
  ])
})

test('credentials in the address are sent, never shown, and redacted', () => {
  const { headers, display, redact } = resolve('openai', {
    url: 'http://me:hunter2@box/v1?key=querykey',
    headers: { 'X-Token': 'headerkey' },
  })
  expect([headers.authorization, display]).toEqual([`Basic ${btoa('me:hunter2')}`, 'http://box'])
  expect(redact('hunter2 querykey headerkey sk-abc***wxyz')).toBe('[key] [key] [key] [key]')
})

test('every spelling of a loopback server shares one lock', () => {
  expect(
    new Set(['localhost:5', '127.0.0.1:5/v1', '[::1]:5'].map((url) => resolve('openai', { url }).lockName)).size,
  ).toBe(1)
})

test('a bad address or key is refused without being shown', () => {
  expect(() => resolve('openai', { url: 'ftp://me:hunter2@box' })).toThrow(/^(?!.*hunter2).*not an http or https URL/)
  expect(() => resolve('openai', { apiKey: 'hunter2\nmore' })).toThrow(/^(?!.*hunter2).*line break/)
})
