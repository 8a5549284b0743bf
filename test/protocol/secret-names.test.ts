import { expect, test, vi } from 'vitest'
import { redactEnvironment } from '../../src/protocol/privacy/redact.ts'
import { isSecretName, listSecrets } from '../../src/protocol/privacy/secrets.ts'

test.each([
  'Authorization',
  'proxy-authorization',
  'x-api-key',
  'x-auth',
  'cookie',
  'x-session-id',
  'JSESSIONID',
  'x-signature',
  'sig',
  'X-Amz-Credential',
  'x-password',
  'HF_TOKEN',
])('%s may hold a secret', (name) => {
  expect(isSecretName(name)).toBe(true)
})

test.each(['content-type', 'anthropic-version', 'keyword', 'author', 'design', 'PATH'])('%s holds none', (name) => {
  expect(isSecretName(name)).toBe(false)
})

test('a setting in a body is not a secret, though its name has "key" or "token" in it', () => {
  const body = { prompt_cache_key: 'tenant-1', eos_token: '</s>', extra: { api_key: 'hush' } }
  expect(listSecrets(body)).toEqual(['hush'])
})

test("a session or signature in the environment is removed from a process's output", () => {
  vi.stubEnv('APP_SESSION', 'hush-hush-1')
  vi.stubEnv('WEBHOOK_SIGNATURE', 'hush-hush-2')
  const redacted = redactEnvironment('with hush-hush-1 and hush-hush-2')
  vi.unstubAllEnvs()
  expect(redacted).toBe('with [key] and [key]')
})
