export interface Tls {
  /** A certificate authority to trust, in addition to those that Node trusts. */
  ca?: string
  /** A client certificate. It needs `key` too. */
  cert?: string
  /** The client certificate's private key, without a password. */
  key?: string
}

/** `login` is the value of the Proxy-Authorization header. */
export type ProxyOptions = { origin: string; login?: string }

export interface ConnectionOptions {
  proxy?: ProxyOptions
  tls?: Tls
}
