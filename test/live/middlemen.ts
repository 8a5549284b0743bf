// Real nginx and LiteLLM, from PATH, before the real daemons.
import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { selfSigned } from '../support/certificate.ts'
import { freePort, launch } from './daemons.ts'

/** Gives the addresses of one upstream: passed through, buffered, compressed, and behind TLS. */
export async function startNginx(folder, upstream) {
  const { cert, key } = selfSigned()
  const file = (name, content) => {
    writeFileSync(join(folder, name), content)
    return join(folder, name)
  }
  const ports = { direct: await freePort(), buffered: await freePort(), gzip: await freePort(), tls: await freePort() }
  const zipping = 'gzip on; gzip_types *; gzip_min_length 0; gzip_proxied any;'
  const server = (listen, settings) =>
    `server { listen 127.0.0.1:${listen}; ${settings} location / { proxy_pass ${upstream}; proxy_http_version 1.1; } }`
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${join(folder, kind)};`,
  )
  // As root it looks for the group nobody, which Debian lacks.
  const user = process.getuid?.() === 0 ? 'user root;' : ''
  const config = `${user} daemon off; master_process off; pid ${join(folder, 'nginx.pid')}; error_log stderr; events {}
    http { access_log off; ${temporary.join(' ')}
      ${server(ports.direct, 'proxy_buffering off;')}
      ${server(ports.buffered, `proxy_buffering on; proxy_ignore_headers X-Accel-Buffering; ${zipping}`)}
      ${server(ports.gzip, `proxy_buffering off; ${zipping}`)}
      ${server(`${ports.tls} ssl`, `proxy_buffering off; ssl_certificate ${file('cert.pem', cert)}; ssl_certificate_key ${file('key.pem', key)};`)}
    }`
  const urls = Object.fromEntries(
    Object.entries(ports).map(([name, port]) => [
      name,
      `${name === 'tls' ? 'https://localhost' : 'http://127.0.0.1'}:${port}`,
    ]),
  )
  const args = ['-p', folder, '-e', 'stderr', '-c', file('nginx.conf', config)]
  const { stop } = await launch('nginx', args, { url: urls.direct, ready: '/health', log: join(folder, 'nginx.log') })
  return { ...urls, ca: cert, stop }
}

export async function startLiteLlm(folder, ollama) {
  const routes = { tiny: 'ollama_chat', thinker: 'ollama_chat', embedder: 'ollama' }
  const model_list = Object.entries(routes).map(([name, route]) => ({
    model_name: name,
    litellm_params: { model: `${route}/${name}`, api_base: ollama },
  }))
  const config = join(folder, 'litellm.yaml')
  writeFileSync(config, JSON.stringify({ model_list, litellm_settings: { drop_params: true } }))
  const port = await freePort()
  const apiKey = `sk-${randomBytes(32).toString('hex')}`
  const proxy = await launch(
    'litellm',
    ['--config', config, '--host', '127.0.0.1', '--port', String(port), '--telemetry', 'False'],
    {
      env: { LITELLM_LOCAL_MODEL_COST_MAP: 'True', LITELLM_MASTER_KEY: apiKey },
      url: `http://127.0.0.1:${port}`,
      ready: '/health/liveliness',
      log: join(folder, 'litellm.log'),
    },
  )
  return { ...proxy, apiKey }
}
