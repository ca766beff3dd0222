# A stand-in for hccn_tool, with its documented output. The variables describe the node:
#   SUBNETS  one for each card, "none" for no address    TLS   the switch of each card
#   DOWN     the card whose link is down                 HUNG  the card that never answers
#   REACH    "CARD>PEER=ANSWERED" for each ping that loses packets; CARD may be *
set -f
card=$2
shift 2
echo "$card $*" >> "$CALLS"
nth() { shift $((card + 1)); echo "$1"; }
subnet=$(nth - ${SUBNETS:-192.0.2. 192.0.2.})
[ "$card" = "$HUNG" ] && exec sleep 60
case "$*" in
"-ip -g")
    case $subnet in
    *.) printf 'ipaddr:%s1%s\nnetmask:255.255.255.0\n' "$subnet" "$card" ;;
    *) echo "Get ipconf failed, because no ip was preset there!" ;;
    esac ;;
"-ip -inet6 -g")
    case $subnet in
    *:) printf 'ipv6_address:%s1%s\nprefix_length:64\n' "$subnet" "$card" ;;
    *) echo "Get ipconf failed, because no ip was preset there!" ;;
    esac ;;
"-link -g") [ "$card" = "$DOWN" ] && echo "link status: DOWN" || echo "link status: UP" ;;
"-tls -g")
    echo "dev_id:$card, tls switch[$(nth - ${TLS:-0 0})](0:disable, 1:enable)," \
        "tls preconfigured[1](0:non-preset, 1:preset), tls alarm time threshold[60]days" ;;
"-ping -g address "*.* | "-ping -inet6 -g ipv6_address "*:*)
    for peer; do :; done
    answered=3
    for rule in $REACH; do
        case $rule in "$card>$peer="* | "*>$peer="*) answered=${rule##*=} ;; esac
    done
    echo "device $card PING $peer"
    echo "3 packets transmitted, $answered received, $(((3 - answered) * 100 / 3)).00% packet loss" ;;
*) echo "Command execute failed!"; exit 1 ;;
esac
