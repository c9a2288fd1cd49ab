//! What only an admin changes: tokens, routing rules, and the registry as a whole.

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::Registry;
use crate::access::token::{self, Token};
use crate::access::{Caller, Role};
use crate::error::{Code, Result};
use crate::settings::rules::Rules;
use crate::store::{AuditEvent, Imported, Record};

#[derive(Debug, Serialize, ToSchema)]
pub struct TokenInfo {
    #[serde(flatten)]
    pub caller: Caller,
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    pub revoked: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct IssuedToken {
    /// Shown this once.
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

impl From<&Token> for TokenInfo {
    fn from(token: &Token) -> Self {
        Self { caller: token.caller.clone(), created_at: token.created_at, revoked: token.revoked }
    }
}

impl Registry {
    /// Makes a token that authenticates as `holder`.
    pub async fn issue_token(&self, caller: &Caller, holder: Caller) -> Result<IssuedToken> {
        caller.require(Role::Admin, "issue tokens")?;
        holder.validate()?;
        let secret = token::generate();
        let info = self.admit_token(caller, Token::new(&secret, holder)).await?;
        Ok(IssuedToken { token: secret, info })
    }

    /// Stores a token, unless it is there already.
    pub(crate) async fn admit_token(&self, caller: &Caller, token: Token) -> Result<TokenInfo> {
        let mut turn = self.replica.turn().await?;
        if let Some(known) = turn.snapshot.tokens.get(&token.hash) {
            return Ok(known.into());
        }
        let name = &token.caller.name;
        if turn.snapshot.tokens.values().any(|other| !other.revoked && other.caller.name == *name) {
            return Err(
                Code::NameTaken.error(format!("there is a token named `{name}`: revoke it or choose another name"))
            );
        }
        turn.put(&token).await?;
        turn.audit(&AuditEvent::new(caller, "issue_token", name, (), &token.caller)).await?;
        turn.commit().await?;
        Ok(TokenInfo::from(&token))
    }

    pub fn tokens(&self, caller: &Caller) -> Result<Vec<TokenInfo>> {
        caller.require(Role::Admin, "list tokens")?;
        let mut tokens: Vec<_> = self.snapshot().tokens.values().map(TokenInfo::from).collect();
        tokens.sort_by_key(|token| token.created_at);
        Ok(tokens)
    }

    pub async fn revoke_token(&self, caller: &Caller, name: &str) -> Result<TokenInfo> {
        caller.require(Role::Admin, "revoke tokens")?;
        let mut turn = self.replica.turn().await?;
        let snapshot = turn.snapshot.clone();
        // An import can bring a second token of a name.
        let mut revoked = Err(Code::NotFound.error(format!("there is no live token named `{name}`")));
        for live in snapshot.tokens.values().filter(|token| !token.revoked && token.caller.name == name) {
            let token = Token { revoked: true, ..live.clone() };
            turn.put(&token).await?;
            turn.audit(&AuditEvent::new(caller, "revoke_token", name, TokenInfo::from(live), TokenInfo::from(&token)))
                .await?;
            revoked = Ok(TokenInfo::from(&token));
        }
        let revoked = revoked?;
        turn.commit().await.map(|_| revoked)
    }

    /// The rules in force.
    pub fn rules(&self, caller: &Caller) -> Result<Rules> {
        caller.require(Role::Admin, "read the rules")?;
        Ok(self.snapshot().rules().clone())
    }

    /// Stores rules for every replica or, with none, returns each to its own config file's.
    pub async fn apply_rules(&self, caller: &Caller, rules: Option<Rules>) -> Result<Rules> {
        caller.require(Role::Admin, "change the rules")?;
        rules.as_ref().map(Rules::validate).transpose()?;
        let mut turn = self.replica.turn().await?;
        let event = AuditEvent::new(caller, "apply_rules", Rules::KIND, &turn.snapshot.applied_rules, &rules);
        match &rules {
            Some(rules) => turn.put(rules).await?,
            None => turn.delete::<Rules>(&Rules::default().key()).await?,
        }
        turn.audit(&event).await?;
        Ok(turn.commit().await?.rules().clone())
    }

    pub async fn export(&self, caller: &Caller) -> Result<String> {
        caller.require(Role::Admin, "export the registry")?;
        self.replica.store.export().await
    }

    /// Brings a whole export into a registry that has no skills, or nothing if any of it is damaged.
    pub async fn import(&self, caller: &Caller, export: &str) -> Result<Imported> {
        caller.require(Role::Admin, "import a registry")?;
        let mut turn = self.replica.turn().await?;
        if turn.snapshot.has_registered_skills() {
            return Err(
                Code::InvalidState.error("this registry has skills, which an import could overwrite: use an empty one")
            );
        }
        let imported = turn.import(export).await?;
        turn.audit(&AuditEvent::new(caller, "import", "registry", (), &imported)).await?;
        turn.commit().await.map(|_| imported)
    }
}
