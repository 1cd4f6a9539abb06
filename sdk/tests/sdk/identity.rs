//! A resource whose identity has several parts.

use tfacc_peers::assert_says;
use tfacc_proto::message::{
    ConfigureRequest, ImportRequest, PlanRequest, StoredState, UpgradeIdentityRequest,
};
use tfacc_sdk::Convert;
use tfacc_sdk::prelude::*;
use tfacc_sdk::value::{Path, Type, Value};

use crate::serve;

struct Hotel;

impl Provider for Hotel {
    const NAME: &str = "hotel";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Room>("room");
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }
}

#[derive(Model)]
#[tf(identity_version = 1)]
struct Room {
    #[tf(identity)]
    wing: String,
    #[tf(identity)]
    number: u8,
}

impl Resource<Hotel> for Room {
    async fn create(self, _: &Context<Hotel>) -> Result<Self> {
        Ok(self)
    }

    async fn read(self, _: &Context<Hotel>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Hotel>) -> Result<()> {
        Ok(())
    }

    async fn import_identity(identity: &Attributes, _: &Context<Hotel>) -> Result<Option<Self>> {
        Ok(identity.get("wing")?.zip(identity.get("number")?).map(|(wing, number)| Self { wing, number }))
    }

    async fn plan(plan: &mut Plan, _: Option<&Hotel>, _: &Context) -> Result<()> {
        plan.replace("wing");
        Ok(())
    }
}

fn room(wing: &str) -> Value {
    Room { wing: wing.into(), number: 7 }.to_value()
}

pub fn an_identity_of_several_parts_imports_and_upgrades() {
    serve::<Hotel, _>(async |connection| {
        connection.configure(ConfigureRequest { config: ().to_value(), ..Default::default() }).await;
        assert_eq!(connection.schemas().await.unwrap().identities["hotel_room"].version, 1);
        let by_id = ImportRequest { type_name: "hotel_room".into(), ..Default::default() };
        let by_identity = ImportRequest { identity: Some(room("east")), ..by_id.clone() };
        let found = connection.import(by_identity).await.imported_resources.remove(0);
        assert_eq!((found.state, found.identity), (room("east"), Some(room("east"))));
        assert_says(
            &connection.import(by_id).await.diagnostics.to_string(),
            &["hotel_room cannot be imported"],
        );

        let raw_identity = StoredState::json(r#"{"number":7,"floor":1}"#);
        let old = UpgradeIdentityRequest { type_name: "hotel_room".into(), version: 0, raw_identity };
        let expected = Value::object([("wing", Value::null(Type::String)), ("number", 7.into())]);
        assert_eq!(connection.upgrade_identity(old).await.upgraded_identity, Some(expected));
    });
}

pub fn a_plan_hook_can_force_a_replacement() {
    let request = PlanRequest {
        type_name: "hotel_room".into(),
        prior_state: room("east"),
        proposed_new_state: room("west"),
        config: room("west"),
        ..Default::default()
    };
    let plan = serve::<Hotel, _>(async |connection| connection.plan(request).await);
    assert_eq!(plan.requires_replace, [Path::attribute("wing")]);
}
